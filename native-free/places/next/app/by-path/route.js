import { getPool } from '../pool.js';

export async function GET() {
  return Response.json(await getPool().tasks.squareOf(3));
}
