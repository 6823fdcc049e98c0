/**
 * Rewrites a bundle so that a thread can be suspended at any shared access, however deep its stack. Each function that
 * may reach an access becomes a generator, and each call of one a `yield*`. `machine/coroutines.ts` is the other half.
 *
 * The bundle has no `async` functions and no optional chains, which esbuild has lowered.
 */
import { type AnyNode, type CallExpression, type ClassBody, type Comment, parse } from 'acorn';
import { capturesOf } from './captures.js';
import { Suspendable } from './suspendable.js';
import {
  type AnyFunction,
  childrenOf,
  isFunction,
  isKeyOf,
  isLoop,
  isNewPromise,
  isPlainAssignment,
  isSharedAccess,
  nameOf,
} from './syntax.js';

const PROLOGUE = `const { $bind, $call, $callMember, $define, $due, $generator, $loop, $methods, $relay, $started, $SWITCH } = $coroutines;
var $self, $body, $result;`;
const SWITCH_POINT = '$due() && (yield $SWITCH)';
const LONGEST_COPY = 200;

function usesThis(node: AnyNode): boolean {
  if (isFunction(node) && node.type !== 'ArrowFunctionExpression') return false;
  return node.type === 'ThisExpression' || childrenOf(node).some(usesThis);
}

function definerOf(node: AnyFunction): string {
  return node.generator ? '$generator' : '$define';
}

/** A function that reads a variable, or assigns it if it is given a value. */
function accessorOf(name: string): string {
  return `(...$value) => ($value.length === 0 ? ${name} : (${name} = $value[0]))`;
}

function delegating(call: string): string {
  return `($started($result = ${call}) ? yield* $result : $result)`;
}

class Rewriter {
  /** The bodies of closures, as functions of the top level. */
  readonly lifted: string[] = [];
  private readonly source: string;
  private readonly suspendable: Suspendable;
  /** The functions that are being printed, from the outside in, and the name that their class has for itself. */
  private readonly enclosing: AnyNode[] = [];
  private className: string | undefined;
  /** The captured variables that may change, for each of which the body that is being printed has an accessor. */
  private accessors = new Set<string>();

  constructor(source: string, suspendable: Suspendable) {
    this.source = source;
    this.suspendable = suspendable;
  }

  /** `mayYield`: the node is in the body of a function that has become a coroutine. */
  print(node: AnyNode, mayYield: boolean): string {
    if (isFunction(node)) return this.function(node);
    if (node.type === 'ClassExpression' && this.enclosing.length === 0) this.className = node.id?.name;
    if (isLoop(node))
      return this.copy(node, mayYield, (child, text) => (child === node.body ? `{ $loop(); ${text} }` : text));
    switch (node.type) {
      case 'BlockStatement':
        return `{${this.definitions(node.body)}${this.copy(node, mayYield).slice(1)}`;
      case 'ClassBody':
        return this.classBody(node);
      case 'Identifier':
        return this.accessors.has(node.name) ? `(${node.name}())` : node.name;
      case 'AssignmentExpression':
        if (!isPlainAssignment(node) || !this.accessors.has(node.left.name)) break;
        return `(${node.left.name}(${this.operand(node.right, mayYield)}))`;
      case 'Property':
        if (node.shorthand && node.value.type === 'Identifier')
          return `${node.value.name}: ${this.print(node.value, false)}`;
        if (!node.method || !this.suspendable.has(node.value)) break;
        return `${this.key(node)}: ${this.function(node.value as AnyFunction)}`;
      case 'MemberExpression':
        if (!mayYield || !isSharedAccess(node)) break;
        return `${this.print(node.object, true)}[(${SWITCH_POINT}, ${this.print(node.property, true)})]`;
      case 'NewExpression':
        // A constructor cannot be suspended, and the start of every async function runs inside this one.
        if (!mayYield || !isNewPromise(node)) break;
        return delegating(`$call(undefined, SimulatedPromise.create, ${this.print(node.arguments[0], true)})`);
      case 'CallExpression':
        return this.call(node, mayYield);
    }
    return this.copy(node, mayYield);
  }

  /** Declared functions are hoisted, so they are made callable before anything else in their block. */
  definitions(statements: readonly AnyNode[]): string {
    const declared = statements.filter((node) => this.suspendable.has(node)) as AnyFunction[];
    return declared.map((node) => `${node.id?.name} = ${definerOf(node)}(${node.id?.name});`).join('');
  }

  private copy(node: AnyNode, mayYield: boolean, wrap = (_: AnyNode, text: string): string => text): string {
    let text = '';
    let at = node.start;
    for (const child of childrenOf(node)) {
      if (child.start < at || isKeyOf(node, child)) continue;
      text += this.source.slice(at, child.start) + wrap(child, this.print(child, mayYield));
      at = child.end;
    }
    return text + this.source.slice(at, node.end);
  }

  private key({ key, computed }: { key: AnyNode; computed: boolean }): string {
    return computed ? `[${this.operand(key, false)}]` : this.source.slice(key.start, key.end);
  }

  private inside(node: AnyFunction, print: () => string): string {
    this.enclosing.push(node);
    const text = print();
    this.enclosing.pop();
    return text;
  }

  private signatureAndBody(node: AnyFunction, captures: string[] = []): string {
    return this.inside(node, () => {
      const body = this.print(node.body, true);
      const parameters = [...captures, this.list(node.params, false)].join(', ');
      return `(${parameters}) ${node.expression ? `{ return (${body}); }` : body}`;
    });
  }

  private function(node: AnyFunction): string {
    if (!this.suspendable.has(node)) return this.inside(node, () => this.copy(node, false));
    if (node.type === 'FunctionDeclaration') return this.bodyOf(node, node.id?.name);
    if (!this.suspendable.isRelay(node)) return `${definerOf(node)}(${this.bodyOf(node)})`;
    const call = node.body as CallExpression;
    const start = this.inside(node, () => this.startOf(call, this.list(call.arguments, false), false));
    return `$relay((${this.list(node.params, false)}) => ${start})`;
  }

  /**
   * A function that starts the node's coroutine. V8 gives each new generator function a hidden class of its own, which
   * no inline cache has seen, so closures share a generator at the top level wherever they can.
   */
  private bodyOf(node: AnyFunction, name = ''): string {
    const [outermost] = this.enclosing;
    const captures = outermost && capturesOf(node, outermost, this.className);
    const isBound = usesThis(node);
    if (!captures) return `function* ${name}${this.signatureAndBody(node)}${isBound ? '.bind(this)' : ''}`;
    const outerAccessors = this.accessors;
    const names = captures.map(({ name }) => name);
    const values = captures.map(({ name, isFixed }) => (isFixed || outerAccessors.has(name) ? name : accessorOf(name)));
    this.accessors = new Set(names.filter((name, index) => !captures[index].isFixed || outerAccessors.has(name)));
    const text = this.signatureAndBody(node, names);
    this.accessors = outerAccessors;
    const body = `$closure${this.lifted.length}`;
    this.lifted.push(`function* ${body}${text}`);
    const start = `${body}.call(${['this', ...values, '...$args'].join(', ')})`;
    return isBound ? `(...$args) => ${start}` : `function ${name}(...$args) { return ${start}; }`;
  }

  private classBody({ body }: ClassBody): string {
    const definitions: string[] = [];
    const members = body.map((member) => {
      if (member.type !== 'MethodDefinition' || !this.suspendable.has(member.value)) return this.print(member, false);
      const prefix = member.static ? 'static ' : '';
      // A private method cannot be replaced, so it becomes a field.
      if (member.key.type === 'PrivateIdentifier')
        return `${prefix}${this.key(member)} = ${this.function(member.value)};`;
      const name =
        member.key.type === 'Identifier' && !member.computed ? `"${member.key.name}"` : this.operand(member.key, false);
      definitions.push(`$methods(${member.static ? 'this' : 'this.prototype'}, ${name}, ${definerOf(member.value)});`);
      return `${prefix}*${this.key(member)}${this.signatureAndBody(member.value)}`;
    });
    return `{ static { ${definitions.join(' ')} }\n${members.join('\n')}\n}`;
  }

  private call(node: CallExpression, mayYield: boolean): string {
    const { callee } = node;
    if (callee.type === 'MemberExpression' && nameOf(callee) === 'bind')
      return `$bind(${this.list([callee.object, ...node.arguments], mayYield)})`;
    const [isAccess, maySuspend] = [this.suspendable.isAccess(node), this.suspendable.maySuspend(node)];
    if (!mayYield || !(isAccess || maySuspend)) return this.copy(node, mayYield);
    const args = this.list(node.arguments, true);
    if (!isAccess) return this.invocation(node, args);
    // The arguments may make accesses of their own, and the switch belongs after those.
    if (args.includes('yield')) return this.invocation(node, `${args}, ...(${SWITCH_POINT}, [])`);
    return `(${SWITCH_POINT}, ${this.invocation(node, args)})`;
  }

  private invocation(node: CallExpression, args: string): string {
    const { callee } = node;
    if (!this.suspendable.maySuspend(node)) return `${this.operand(callee, true)}(${args})`;
    // A call that is written out keeps V8's inline caches, at the cost of writing its arguments twice.
    const isDirect =
      this.suspendable.isKnown(node) &&
      args.length < LONGEST_COPY &&
      !this.suspendable.calleesOf(node).some(({ generator }) => generator);
    if (isDirect && callee.type === 'Identifier') return `(yield* ${callee.name}.coroutine(${args}))`;
    if (!isDirect || callee.type !== 'MemberExpression' || callee.object.type === 'Super')
      return delegating(this.startOf(node, args, true));
    const method = `$self.${nameOf(callee)}`;
    return `($self = ${this.operand(callee.object, true)}, ($body = ${method}.coroutine) ? yield* $body.call($self, ${args}) : ${method}(${args}))`;
  }

  /** A call that gives the callee's coroutine, if it has one, and otherwise its result. */
  private startOf({ callee }: CallExpression, args: string, mayYield: boolean): string {
    if (callee.type !== 'MemberExpression') return `$call(undefined, ${this.operand(callee, mayYield)}, ${args})`;
    // Working out the key may take calls of its own, which would overwrite `$self`.
    if (callee.computed) return `$callMember(${this.list([callee.object, callee.property], mayYield)}, ${args})`;
    const [self, owner] =
      callee.object.type === 'Super'
        ? ['this', 'super']
        : [`$self = ${this.operand(callee.object, mayYield)}`, '$self'];
    return `$call(${self}, ${owner}.${nameOf(callee)}, ${args})`;
  }

  private list(nodes: readonly AnyNode[], mayYield: boolean): string {
    return nodes.map((node) => this.operand(node, mayYield)).join(', ');
  }

  private operand(node: AnyNode, mayYield: boolean): string {
    return node.type === 'SequenceExpression' ? `(${this.print(node, mayYield)})` : this.print(node, mayYield);
  }
}

/** `isPlain` names the source files whose code is left as it is, and so runs without a switch. */
export function rewrite(source: string, isPlain: (file: string) => boolean): string {
  const comments: Comment[] = [];
  const program = parse(source, { ecmaVersion: 'latest', onComment: comments });
  // esbuild puts the path of each file in a comment above its code.
  const files = comments.filter(({ value }) => /^ \S+\.ts$/.test(value));
  const isRewritten = (node: AnyNode): boolean =>
    !isPlain(files.findLast(({ end }) => end < node.start)?.value.trim() ?? '');
  const rewriter = new Rewriter(source, new Suspendable(program, isRewritten));
  const statements = program.body.map((node) =>
    isRewritten(node) ? rewriter.print(node, false) : source.slice(node.start, node.end),
  );
  return ['"use strict";', PROLOGUE, rewriter.definitions(program.body), ...statements, ...rewriter.lifted].join('\n');
}
