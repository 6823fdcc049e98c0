import workerpool from 'workerpool';
import * as tasks from './common.js';

workerpool.worker({ ...tasks, handBack: (buffer: ArrayBuffer) => new workerpool.Transfer(buffer, [buffer]) });
