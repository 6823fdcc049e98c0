/** Walks the syntax tree of a script. */
import type { AnyNode, AssignmentExpression, Function as FunctionNode, Identifier } from 'acorn';

export type AnyFunction = AnyNode & FunctionNode;

function isNode(value: unknown): value is AnyNode {
  return typeof (value as AnyNode | null)?.type === 'string';
}

/** In the order of the text. Of two that start together, as in `{ a = 1 }`, the longer comes first. */
export function childrenOf(node: AnyNode): AnyNode[] {
  const children: AnyNode[] = [];
  for (const value of Object.values(node)) {
    if (Array.isArray(value)) children.push(...value.filter(isNode));
    else if (isNode(value)) children.push(value);
  }
  return children.sort((a, b) => a.start - b.start || b.end - a.end);
}

export function isFunction(node: AnyNode | null | undefined): node is AnyFunction {
  const type = node?.type;
  return type === 'FunctionDeclaration' || type === 'FunctionExpression' || type === 'ArrowFunctionExpression';
}

export function isLoop(node: AnyNode): node is AnyNode & { body: AnyNode } {
  return ['ForStatement', 'ForOfStatement', 'WhileStatement', 'DoWhileStatement'].includes(node.type);
}

/** Whether the node is `name = value`. */
export function isPlainAssignment(node: AnyNode): node is AssignmentExpression & { operator: '='; left: Identifier } {
  return node.type === 'AssignmentExpression' && node.operator === '=' && node.left.type === 'Identifier';
}

/** The name of a property that is written out, as in `a.name` or `{ name: 1 }`. */
export function nameOf(node: AnyNode): string | undefined {
  if (!('computed' in node) || node.computed) return undefined;
  const key = node.type === 'MemberExpression' ? node.property : node.key;
  if (key.type === 'PrivateIdentifier') return `#${key.name}`;
  return key.type === 'Identifier' ? key.name : undefined;
}

/** Whether `child` is the written-out name of a property, and so no variable. */
export function isKeyOf(node: AnyNode, child: AnyNode): boolean {
  if (child.type !== 'Identifier' || !('computed' in node) || node.computed) return false;
  return node.type === 'MemberExpression' ? child === node.property : child === node.key && child !== node.value;
}

/** The names under which the pool keeps typed arrays over shared memory. */
const SHARED_VIEWS = new Set<string | undefined>(['words', 'floats', 'attention']);

/** Whether the node is a call of `Atomics`, or an element of a shared array. */
export function isSharedAccess(node: AnyNode): boolean {
  const lastName = (owner: AnyNode): string | undefined => (owner.type === 'Identifier' ? owner.name : nameOf(owner));
  if (node.type === 'MemberExpression') return node.computed && SHARED_VIEWS.has(lastName(node.object));
  if (node.type !== 'CallExpression' || node.callee.type !== 'MemberExpression') return false;
  return lastName(node.callee.object) === 'simulatedAtomics';
}

export function isNewPromise(node: AnyNode): boolean {
  return node.type === 'NewExpression' && node.callee.type === 'Identifier' && node.callee.name === 'SimulatedPromise';
}
