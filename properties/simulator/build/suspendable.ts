/**
 * Finds the functions of a script that may make several shared accesses. Only those become coroutines, which keeps the
 * rest fast. A call of a function that makes one access counts as that access, since no other thread can see what the
 * function does before it. Callees are matched by name alone, and one that cannot be named may make any number.
 */
import type { AnyNode, CallExpression, Program } from 'acorn';
import { type AnyFunction, childrenOf, isFunction, isLoop, isNewPromise, isSharedAccess, nameOf } from './syntax.js';

/** These built-in methods run other code. */
const RELAYS = ['call', 'apply', 'next', 'throw', 'return', 'findLast'];
/** These call back from a built-in, where a thread cannot be suspended, so their callbacks are left as they are. */
const ITERATIONS = new Set<unknown>(['every', 'filter', 'find', 'flatMap', 'from', 'map', 'reduce', 'some']);
const SEVERAL = 2;

/** A call or an access in the body of a function. */
interface Site {
  node: AnyNode;
  isRepeated: boolean;
}

export class Suspendable {
  /** For each function, 0, 1 or `SEVERAL`. */
  private readonly accesses = new Map<AnyNode, number>();
  private readonly topLevel = new Map<string, AnyFunction>();
  private readonly methods = new Map<string | undefined, AnyFunction[]>();
  /** The names of properties that may hold any function. */
  private readonly fields = new Set<string | undefined>([undefined, ...RELAYS]);
  private readonly named = new Set<AnyNode>();
  private readonly sites = new Map<AnyFunction, Site[]>();

  constructor(program: Program, isRewritten: (node: AnyNode) => boolean) {
    for (const statement of program.body) {
      if (statement.type === 'FunctionDeclaration') this.topLevel.set(statement.id.name, statement);
      this.survey(statement, program, [], false, isRewritten(statement));
    }
    for (let hasGrown = true; hasGrown; ) {
      hasGrown = false;
      for (const [node, sites] of this.sites) {
        if (this.has(node)) continue;
        const sum = sites.reduce((sum, site) => sum + this.accessesAt(site.node) * (site.isRepeated ? SEVERAL : 1), 0);
        // The caller of a closure or a generator cannot be known, so it cannot give way on its behalf.
        const count = Math.min(SEVERAL, this.named.has(node) && !node.generator ? sum : sum * SEVERAL);
        hasGrown ||= count > (this.accesses.get(node) ?? 0);
        this.accesses.set(node, count);
      }
    }
  }

  has(node: AnyNode): boolean {
    return this.accesses.get(node) === SEVERAL;
  }

  /** Whether the thread may give way just before this site. */
  isAccess(site: AnyNode): boolean {
    return isSharedAccess(site) || this.calleesOf(site).some((callee) => this.accesses.get(callee) === 1);
  }

  /** Whether the thread may give way inside the function that this site calls. */
  maySuspend(site: AnyNode): boolean {
    if (site.type !== 'CallExpression' || isSharedAccess(site)) return isNewPromise(site);
    return !this.isKnown(site) || this.calleesOf(site).some((callee) => this.has(callee));
  }

  /** Whether the callee is a declared function, a method of a class or a built-in. */
  isKnown({ callee }: CallExpression): boolean {
    if (callee.type !== 'Identifier') return !this.fields.has(nameOf(callee));
    return this.topLevel.has(callee.name) || (/^[A-Z]/.test(callee.name) && callee.name in globalThis);
  }

  /** Whether a function is only one call, such as `() => loop.resume()`, and so needs no generator of its own. */
  isRelay(node: AnyFunction): boolean {
    const sites = this.sites.get(node)?.filter((site) => this.accessesAt(site.node) > 0);
    return (
      sites?.length === 1 &&
      sites[0].node === node.body &&
      node.body.type === 'CallExpression' &&
      !this.isAccess(node.body)
    );
  }

  calleesOf(site: AnyNode): AnyFunction[] {
    if (site.type !== 'CallExpression') return [];
    if (site.callee.type !== 'Identifier') return this.methods.get(nameOf(site.callee)) ?? [];
    const declared = this.topLevel.get(site.callee.name);
    return declared ? [declared] : [];
  }

  private accessesAt(site: AnyNode): number {
    return this.maySuspend(site) ? SEVERAL : Number(this.isAccess(site));
  }

  private survey(node: AnyNode, parent: AnyNode, outer: Site[], isRepeated: boolean, isRewritten: boolean): void {
    const sites = isFunction(node) ? [] : outer;
    if (isFunction(node)) {
      const isAccessor = 'kind' in parent && ['get', 'set', 'constructor'].includes(parent.kind);
      const isCallback = parent.type === 'CallExpression' && ITERATIONS.has(nameOf(parent.callee));
      if (isRewritten && !isAccessor && !isCallback) this.sites.set(node, sites);
      if (parent.type === 'Program' || parent.type === 'MethodDefinition') this.named.add(node);
    }
    if (node.type === 'CallExpression' || isSharedAccess(node) || isNewPromise(node)) sites.push({ node, isRepeated });
    if (node.type === 'MethodDefinition' && node.kind === 'method') {
      this.methods.set(nameOf(node), [...(this.methods.get(nameOf(node)) ?? []), node.value]);
    } else if (node.type === 'MethodDefinition' || node.type === 'Property' || node.type === 'PropertyDefinition') {
      if (parent.type !== 'ObjectPattern') this.fields.add(nameOf(node));
    } else if (node.type === 'AssignmentExpression') {
      this.fields.add(nameOf(node.left));
    }
    const repeats = isLoop(node) || (isRepeated && !isFunction(node));
    for (const child of childrenOf(node)) this.survey(child, node, sites, repeats, isRewritten);
  }
}
