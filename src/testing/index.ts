export { openTestApp, type TestApp, type TestAppOptions } from './test-app.js';
export { createTestContext, type TestContextFields, withTaskContext } from './test-context.js';
export { createTestPool } from './test-pool.js';
