/** The entry `skua/testing`: pools, contexts and durable apps that run on the thread of a test. */
export { openTestApp, type TestApp, type TestAppOptions } from './test-app.js';
export { createTestContext, type TestContextFields, withTaskContext } from './test-context.js';
export { createTestPool } from './test-pool.js';
