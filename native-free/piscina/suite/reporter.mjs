/** A node:test reporter that writes each test's outcome as a line of JSON. */
export default async function* report(events) {
  for await (const { type, data } of events) {
    if ((type !== 'test:pass' && type !== 'test:fail') || data.details.type === 'suite') continue;
    const outcome = data.skip ? 'skipped' : type === 'test:pass' ? 'passed' : 'failed';
    const error = data.details.error?.cause ?? data.details.error;
    yield `${JSON.stringify({ name: data.name, file: data.file, outcome, detail: error?.stack ?? String(error) })}\n`;
  }
}
