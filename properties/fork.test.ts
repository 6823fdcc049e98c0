import fc from 'fast-check';
import { expect, test } from 'vitest';
import { poolShape, underKills } from './fixtures/scripted-pool.js';
import { propertySettings } from './settings.js';

const NO_TIMEOUT = 0;
/** Each costs a thread's start. */
const MAX_EXITS = 3;

const rarely = (value, oneIn) => fc.nat(oneIn - 1).map((roll) => (roll === oneIn - 1 ? value : undefined));

function nodeOf(depth) {
  return fc.record({
    // The long value fits in no offer, and goes by port.
    value: fc.oneof({ arbitrary: fc.nat(99), weight: 15 }, fc.constant('x'.repeat(5000))),
    children:
      depth === 0 ? fc.constant([]) : fc.array(nodeOf(depth - 1), { minLength: depth > 2 ? 1 : 0, maxLength: 4 }),
    slowMs: fc.nat(2),
    isAsync: fc.boolean(),
    reversed: fc.boolean(),
    atOnce: fc.boolean(),
    catches: fc.boolean(),
    ignored: rarely(true, 10),
    throws: rarely('thrown', 15),
    fault: rarely('exit', 15),
  });
}

/** Numbers the nodes, and makes the descendants of a synchronous one synchronous, since it can join no other kind. */
function prepared(node, counts, mayBeAsync = true) {
  const fuse = counts.nodes++;
  const isAsync = mayBeAsync && node.isAsync;
  const fault = node.fault && counts.exits++ < MAX_EXITS ? node.fault : undefined;
  const children = node.children.map((child) => prepared(child, counts, isAsync));
  return { ...node, fuse, isAsync, fault, children, throws: node.throws && `thrown by ${fuse}` };
}

function serially(node) {
  if (node.throws) throw new Error(node.throws);
  const joined = node.children.filter(({ ignored }) => !ignored);
  const parts = (node.reversed ? joined.reverse() : joined).map((child) => {
    try {
      return serially(child);
    } catch (error) {
      if (node.catches) return error.message;
      throw error;
    }
  });
  return [node.value, ...parts];
}

const outcomeOf = (promise) => promise.catch((error) => error.message);

test('random task trees give the serial answer, under kills', { timeout: NO_TIMEOUT }, async () => {
  const forest = fc.array(nodeOf(4), { minLength: 1, maxLength: 3 });
  const property = fc.asyncProperty(poolShape, forest, (shape, roots) =>
    underKills(shape, async (pool) => {
      const counts = { nodes: 0, exits: 0 };
      const trees = roots.map((root) => prepared(root, counts));
      const outcomes = trees.map((tree) => outcomeOf(pool.run(tree.isAsync ? 'treeAsync' : 'tree', tree)));
      const expected = trees.map((tree) => outcomeOf(Promise.resolve(tree).then(serially)));
      expect(await Promise.all(outcomes)).toEqual(await Promise.all(expected));
    }),
  );
  await fc.assert(property, propertySettings(12));
});
