/** Finds where a source file takes the time, a timer, chance, a thread or a wait straight from Node. */
import ts from 'typescript';

const MODULES = /^node:(timers|timers\/promises|perf_hooks)$/;
/** `src/platform` exports functions of the same names, so these are Node's only where a file does not declare them. */
const GLOBALS = new Set(['setTimeout', 'setInterval', 'setImmediate', 'clearTimeout', 'clearInterval']);
const MEMBERS = new Set([
  'performance.now',
  'Math.random',
  'Atomics.wait',
  'Atomics.waitAsync',
  ...[...GLOBALS].map((name) => `globalThis.${name}`),
]);

function nodesOf(node: ts.Node, nodes: ts.Node[] = []): ts.Node[] {
  nodes.push(node);
  ts.forEachChild(node, (child) => void nodesOf(child, nodes));
  return nodes;
}

/** Whether a node is the name in a declaration or after a dot, as opposed to a use of a variable. */
function isName(node: ts.Node): boolean {
  return (node.parent as ts.NamedDeclaration).name === node && !ts.isShorthandPropertyAssignment(node.parent);
}

/** `Math.random`, both for that expression and for `const { random } = Math`. */
function memberOf(node: ts.Node): string | undefined {
  if (ts.isPropertyAccessExpression(node)) return node.getText().replace(/^globalThis\.(?=\w+\.)/, '');
  if (!ts.isBindingElement(node)) return undefined;
  return `${node.parent.parent.initializer?.getText()}.${(node.propertyName ?? node.name).getText()}`;
}

export function platformUsesIn(text: string): string[] {
  const nodes = nodesOf(ts.createSourceFile('source.ts', text, ts.ScriptTarget.Latest, true));
  const declarations = nodes.filter(
    (node) => ts.isImportSpecifier(node) || ts.isBindingElement(node) || ts.isParameter(node),
  );
  const declared = new Set(declarations.map(({ name }) => name.getText()));
  const uses = nodes.flatMap((node) => {
    if (ts.isStringLiteral(node)) return MODULES.test(node.text) ? node.text : [];
    if (ts.isNewExpression(node)) return /\bWorker$/.test(node.expression.getText()) ? 'new Worker' : [];
    if (ts.isIdentifier(node))
      return GLOBALS.has(node.text) && !declared.has(node.text) && !isName(node) ? node.text : [];
    const member = memberOf(node);
    return member !== undefined && MEMBERS.has(member) ? member : [];
  });
  return [...new Set(uses)];
}
