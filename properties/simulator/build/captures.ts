/**
 * Finds the variables that a closure takes from the code around it, so that its body can be moved to the top level.
 * Names are enough for that, since esbuild lets no variable shadow another.
 */
import type { AnyNode } from 'acorn';
import { type AnyFunction, childrenOf, isFunction, isKeyOf, isPlainAssignment } from './syntax.js';

/** The variables that a pattern declares or assigns. */
function namesIn(pattern: AnyNode | null | undefined): string[] {
  if (pattern?.type === 'Identifier') return [pattern.name];
  if (pattern?.type === 'AssignmentPattern') return namesIn(pattern.left);
  if (pattern?.type === 'Property') return namesIn(pattern.value);
  return !pattern || pattern.type === 'MemberExpression' ? [] : childrenOf(pattern).flatMap(namesIn);
}

/** What the code under one node does with variables. */
class Usage {
  readonly read = new Set<string>();
  readonly declared = new Set<string>();
  readonly assigned = new Set<string>();
  /** Those that are assigned other than by `name = value`, which a call of an accessor cannot stand for. */
  readonly updated = new Set<string>();
  /** For each `const` and `let`, the place from which it may be read. */
  readonly readyAt = new Map<string, number>();
  /** Whether it has something that means nothing outside its class or function. */
  isTied = false;

  constructor(root: AnyNode) {
    this.visit(root);
  }

  private visit(node: AnyNode): void {
    const add = (set: Set<string>, ...patterns: (AnyNode | null | undefined)[]): void => {
      for (const name of patterns.flatMap(namesIn)) set.add(name);
    };
    if (node.type === 'Identifier') this.read.add(node.name);
    else if (node.type === 'Super' || node.type === 'PrivateIdentifier') this.isTied = true;
    else if (isFunction(node)) add(this.declared, node.id, ...node.params);
    else if (node.type === 'CatchClause') add(this.declared, node.param);
    else if (node.type === 'ClassExpression' || node.type === 'ClassDeclaration') add(this.declared, node.id);
    else if (isPlainAssignment(node)) add(this.assigned, node.left);
    else if (node.type === 'AssignmentExpression') add(this.updated, node.left);
    else if (node.type === 'UpdateExpression') add(this.updated, node.argument);
    else if (node.type === 'VariableDeclaration') {
      add(this.declared, ...node.declarations.map(({ id }) => id));
      if (node.kind !== 'var')
        for (const name of node.declarations.flatMap(({ id }) => namesIn(id))) this.readyAt.set(name, node.end);
    }
    for (const child of childrenOf(node)) if (!isKeyOf(node, child)) this.visit(child);
  }
}

const usages = new WeakMap<AnyNode, Usage>();

function usageOf(node: AnyNode): Usage {
  if (!usages.has(node)) usages.set(node, new Usage(node));
  return usages.get(node) as Usage;
}

export interface Capture {
  name: string;
  /** Whether a copy that is taken at a call of the closure is right until that call ends. */
  isFixed: boolean;
}

/**
 * Gives `undefined` for a closure that cannot be moved. `outermost` is the function around it that is in no other, and
 * `className` is the name that its class has for itself.
 */
export function capturesOf(closure: AnyFunction, outermost: AnyNode, className?: string): Capture[] | undefined {
  const [inner, outer] = [usageOf(closure), usageOf(outermost)];
  const isOwn = (name: string): boolean => inner.declared.has(name) && name !== closure.id?.name;
  const names = [...inner.read].filter((name) => (outer.declared.has(name) || name === className) && !isOwn(name));
  if (inner.isTied || inner.read.has('arguments') || names.some((name) => inner.updated.has(name))) return undefined;
  return names.map((name) => ({
    name,
    isFixed: !outer.assigned.has(name) && !outer.updated.has(name) && (outer.readyAt.get(name) ?? 0) <= closure.start,
  }));
}
