// The real-work tasks for poolifier, which cannot move a result.
import { type TaskFunctions, ThreadWorker } from 'poolifier';
import * as tasks from './real.js';

export default new ThreadWorker({ ...tasks } as TaskFunctions);
