import { createPool } from 'skua';

// Next.js copies this module as an asset, and leaves behind the file that it imports.
export async function GET() {
  const pool = createPool(new URL('../../workers/tasks.mjs', import.meta.url), { threads: 1 });
  return Response.json(await pool.tasks.squareOf(3).catch(({ code, message }) => ({ code, message })));
}
