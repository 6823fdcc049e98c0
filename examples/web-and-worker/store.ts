// The one file that both programs use. STORE names another.
import { tmpdir } from 'node:os';
import { join } from 'node:path';

export const store = process.env.STORE ?? join(tmpdir(), 'skua-web-and-worker.db');
