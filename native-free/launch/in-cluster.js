import cluster from 'node:cluster';
import { job } from './job.js';

if (cluster.isPrimary) cluster.fork().on('message', console.log);
else process.send(await job(), () => cluster.worker.disconnect());
