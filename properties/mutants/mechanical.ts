/** Lists faults that nobody chose: those of Stryker's mutators, and each statement dropped. */
import { createHash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Instrumenter } from '@stryker-mutator/instrumenter';
import ts from 'typescript';
import { ROOT } from '../simulator/build/bundle.js';
import type { Fault } from './fault.js';

const FOLDERS = ['src/protocol', 'src/pool/items', 'src/pool/dispatch', 'src/pool/recovery'];
/** These change the wording of messages, or empty a literal, which a type check refuses. */
const LEFT_OUT = ['StringLiteral', 'ObjectLiteral', 'ArrayDeclaration', 'Regex'];

export interface MechanicalFault extends Fault {
  /** It stays the same until the line is changed. */
  id: string;
  /** The code that must run for the fault to matter. */
  site: Site;
}

/** A statement, or an expression, before which other code can be put. */
interface Site {
  start: number;
  end: number;
  isStatement: boolean;
}

interface Change {
  start: number;
  end: number;
  replacement: string;
}

function hashOf(text: string): string {
  return createHash('sha256').update(text).digest('hex');
}

function isCallOf(node: ts.Node, name: string): boolean {
  return ts.isCallExpression(node) && node.expression.getText() === name;
}

function nodesOf(node: ts.Node): ts.Node[] {
  return [node, ...node.getChildren().flatMap(nodesOf)];
}

/** A constructor that leaves a field unset fails at once, and would only flatter the count. */
function droppedStatements(nodes: ts.Node[]): Change[] {
  return nodes
    .filter((node) => ts.isExpressionStatement(node) && !ts.isConstructorDeclaration(node.parent.parent))
    .map((node) => ({ start: node.getStart(), end: node.end, replacement: ';' }));
}

/** The smallest site that runs whenever the changed code does. A block's first statement stands for the block. */
function siteOf(nodes: ts.Node[], { start, end }: Change): Site {
  const changed = nodes.findLast((node) => node.getStart() <= start && end <= node.end) as ts.Node;
  const isValue = (node: ts.Node): boolean => {
    const { parent } = node;
    if (ts.isArrowFunction(parent)) return parent.body === node && !ts.isBlock(node);
    if (ts.isConditionalExpression(parent)) return ts.isExpression(node);
    if (ts.isBinaryExpression(parent)) return parent.right === node;
    const holdsValue = ts.isVariableDeclaration(parent) || ts.isPropertyDeclaration(parent) || ts.isParameter(parent);
    return holdsValue && parent.initializer === node;
  };
  let node = ts.isBlock(changed) ? changed.statements[0] : changed;
  if (ts.isVariableStatement(node)) node = node.declarationList.declarations[0].initializer ?? node;
  while (!isValue(node) && !ts.isStatement(node)) node = node.parent;
  // A declaration cannot be wrapped in a block, so the code goes in front of it.
  const isDeclaration = ts.isVariableStatement(node) || ts.isFunctionDeclaration(node);
  return { start: node.getStart(), end: isDeclaration ? node.getStart() : node.end, isStatement: !isValue(node) };
}

async function strykersChanges(source: ts.SourceFile): Promise<Change[]> {
  const silent = new Proxy({}, { get: () => () => false }) as ConstructorParameters<typeof Instrumenter>[0];
  const file = { name: source.fileName, content: source.text, mutate: true };
  const options = { plugins: null, excludedMutations: LEFT_OUT, ignorers: [] };
  const { mutants } = await new Instrumenter(silent).instrument([file], options);
  const offsetOf = ({ line, column }: { line: number; column: number }): number =>
    source.getPositionOfLineAndCharacter(line, column);
  return mutants
    .filter(({ status }) => status !== 'Ignored')
    .map(({ location, replacement, mutatorName }) => ({
      start: offsetOf(location.start),
      end: offsetOf(location.end),
      // `a && b || c` must keep its grouping when its operator changes.
      replacement: mutatorName === 'LogicalOperator' ? `(${replacement})` : replacement,
    }));
}

async function faultsIn(file: string): Promise<MechanicalFault[]> {
  const text = readFileSync(join(ROOT, file), 'utf8');
  const source = ts.createSourceFile(file, text, ts.ScriptTarget.Latest, true);
  const nodes = nodesOf(source);
  // The build strips assertions, so a fault in one is no fault of the product.
  const assertions = nodes.filter((node) => isCallOf(node, 'assert'));
  const changes = [...(await strykersChanges(source)), ...droppedStatements(nodes)];
  const brief = (code: string): string => code.replace(/\s+/g, ' ').replace(/(?<=^.{90}).+/, '…');
  return changes
    .filter(({ start }) => !assertions.some((node) => node.getStart() <= start && start < node.end))
    .map((change) => {
      const { start, end, replacement } = change;
      const { line, character } = source.getLineAndCharacterOfPosition(start);
      const original = text.slice(start, end);
      return {
        id: hashOf([file, text.split('\n')[line], character, original, replacement].join('\n')).slice(0, 8),
        name: `${file}:${line + 1}: ${brief(original)} → ${replacement === ';' ? 'dropped' : brief(replacement)}`,
        file,
        get site() {
          return siteOf(nodes, change);
        },
        plant: () => text.slice(0, start) + replacement + text.slice(end),
      };
    });
}

/** Every fault, in an order that the seed decides. A change to the source moves only the faults of its own lines. */
export async function mechanicalFaults(seed: number): Promise<MechanicalFault[]> {
  const files = FOLDERS.flatMap((folder) =>
    readdirSync(join(ROOT, folder), { recursive: true, encoding: 'utf8' }).map(
      (name) => `${folder}/${name.replaceAll('\\', '/')}`,
    ),
  ).filter((file) => file.endsWith('.ts') && !/\.test\.ts$|\/fixtures\//.test(file));
  const faults = (await Promise.all(files.map(faultsIn))).flat();
  const ranked = faults.map((fault) => ({ fault, rank: hashOf(`${seed}/${fault.id}`) }));
  return ranked.sort((a, b) => a.rank.localeCompare(b.rank)).map(({ fault }) => fault);
}
