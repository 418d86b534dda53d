#!/usr/bin/env node
import { program } from './program.js';

try {
  await program.parseAsync();
} catch (error) {
  console.error(`belay: ${error instanceof Error ? error.message : error}`);
  process.exit(1);
}
