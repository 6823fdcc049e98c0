import { describeStore } from '../conformance/index.js';
import { useDatabase } from './fixtures/database.js';

const database = await useDatabase();

describeStore('the PostgreSQL store', () => database.source());
