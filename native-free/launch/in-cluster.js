import cluster from 'node:cluster';
import { job } from './job.js';

if (cluster.isPrimary) cluster.fork().on('message', (result) => console.log(result));
else process.send(await job(), () => cluster.worker.disconnect());
