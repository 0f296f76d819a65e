// Questions about a parsed expression.
import type { ASTNode } from '@marcbachmann/cel-js';

function childrenOf(node: ASTNode): ASTNode[] {
  if (node.op === 'value') return [];
  return [node.args].flat(2).filter((part) => typeof part !== 'string');
}

export function nodesOf(node: ASTNode): ASTNode[] {
  return [node, ...childrenOf(node).flatMap(nodesOf)];
}

export function literalText(node: ASTNode | undefined): string | undefined {
  return node?.op === 'value' && typeof node.args === 'string' ? node.args : undefined;
}

/** For `object.spec.?storage` or `object.metadata.labels['team']`, the variable and the keys. */
function selection(node: ASTNode): string[] | undefined {
  if (node.op === 'id') return [node.args];
  if (node.op !== '.' && node.op !== '.?' && node.op !== '[]' && node.op !== '[?]') return undefined;
  const [parent, index] = node.args;
  const key = typeof index === 'string' ? index : literalText(index);
  const path = key === undefined ? undefined : selection(parent);
  return path && key !== undefined ? [...path, key] : undefined;
}

/** The longest fixed paths that an expression reads. Its result depends on nothing outside them. */
export function pathsRead(node: ASTNode): string[][] {
  const path = selection(node);
  return path ? [path] : childrenOf(node).flatMap(pathsRead);
}
