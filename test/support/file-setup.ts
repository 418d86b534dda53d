// Engines find each other through the temporary folder, and divide the machine's cores. With a folder for each test
// file, its engines behave the same whatever else is running.
import { mkdtempSync } from 'node:fs';

process.env.TMPDIR = mkdtempSync(`${process.env.BELAY_TEST_TMPDIR}/`);
