/** Runs in each test process, before its test file. */
import { setFlagsFromString } from 'node:v8';
import { QUICK_WASM } from '../src/durable/fixtures/wasm-flag.js';

// As an argument of the process, it would be in the `execArgv` that tests and workers see.
setFlagsFromString(QUICK_WASM);
