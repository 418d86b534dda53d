import { z } from 'zod';

const size = z.int().positive();

/** A checkpoint's config.json. The defaults are those of the transformers library. */
export const architectureSchema = z
  .object({
    vocab_size: size,
    blank_token_id: size,
    decoder_hidden_size: size,
    num_decoder_layers: size.max(16),
    hidden_act: z.literal('relu').optional(),
    // sherpa-onnx takes a duration's index for its number of frames.
    durations: z
      .array(z.int())
      .min(1)
      .refine((durations) => durations.every((frames, index) => frames === index), 'must count up from 0'),
    encoder_config: z
      .object({
        hidden_size: size.multipleOf(2),
        intermediate_size: size,
        num_hidden_layers: size.max(256),
        num_attention_heads: size,
        num_mel_bins: size,
        conv_kernel_size: size.refine((taps) => taps % 2 === 1, 'must be odd'),
        subsampling_conv_channels: size,
        subsampling_conv_kernel_size: z.literal(3).optional(),
        subsampling_conv_stride: z.literal(2).optional(),
        subsampling_factor: z.literal([4, 8]),
        hidden_act: z.literal('silu').optional(),
        attention_bias: z.boolean().default(true),
        convolution_bias: z.boolean().default(true),
        scale_input: z.boolean().default(true),
      })
      .refine(
        (encoder) => encoder.hidden_size % encoder.num_attention_heads === 0,
        'hidden_size does not divide among the attention heads',
      ),
  })
  .refine((config) => config.blank_token_id === config.vocab_size - 1, 'blank_token_id is not the last token');

export type Architecture = z.output<typeof architectureSchema>;
export type EncoderSizes = Architecture['encoder_config'];
