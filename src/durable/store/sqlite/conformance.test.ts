import { scratchFiles } from '../../fixtures/scratch.js';
import { describeStore } from '../conformance/index.js';
import { sqlite } from './store.js';

const newFile = scratchFiles();

describeStore('the SQLite store', () => sqlite(newFile()));
