import { dirname, extname, join } from 'node:path';
import { createPool } from 'skua';
import Piscina from 'skua/piscina';

// The task module is a second entry of the same build, so it lies beside the running bundle.
const bundle = process.argv[1];
const tasks = join(dirname(bundle), `tasks${extname(bundle)}`);

Promise.all([
  createPool(tasks, { threads: 2 }).map('square', [1, 2, 3]),
  new Piscina({ filename: tasks, name: 'double', maxThreads: 1 }).run(5),
]).then(([squares, piscina]) => console.log(JSON.stringify({ squares, piscina })));
