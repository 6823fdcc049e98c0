import { type TaskFunctions, ThreadWorker } from 'poolifier';
import * as tasks from './common.js';

// poolifier can transfer an input but not a result, so `handBack` copies.
export default new ThreadWorker({ ...tasks, handBack: tasks.echo } as TaskFunctions);
