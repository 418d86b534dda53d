import { AggregationTemporality, type IMetricReader, InstrumentType } from '@opentelemetry/sdk-metrics';

/**
 * Makes a reader drop a gauge's series once it is no longer observed, as when a pool has been removed. A cumulative
 * reader would repeat its last value for ever.
 */
export function withCurrentGauges<Reader extends IMetricReader>(reader: Reader): Reader {
  const usual = reader.selectAggregationTemporality.bind(reader);
  reader.selectAggregationTemporality = (type) =>
    type === InstrumentType.OBSERVABLE_GAUGE ? AggregationTemporality.DELTA : usual(type);
  return reader;
}
