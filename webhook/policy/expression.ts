// Compiles the part of Kubernetes' CEL that gives the same results here, and refuses the rest.
import type { ASTNode, Environment } from '@marcbachmann/cel-js';
import type { RE2JS } from 're2js';
import { celEnvironment, registerFunctions } from '../../kube/cel.ts';
import { messageOf } from '../../kube/errors.ts';
import { literalText, nodesOf, pathsRead } from './ast.ts';
import { FUNCTIONS, optionalsAreEqual, regexMethods, SET_FUNCTIONS } from './functions.ts';

export const VARIABLES = ['object', 'oldObject', 'request', 'pod'] as const;
export type Variables = Record<(typeof VARIABLES)[number], unknown>;

export interface Expression {
  /** Throws an ExpressionError if it fails, or is still looping at `deadline`, a time of `performance.now()`. */
  holds(variables: Variables, deadline: number): boolean;
  /** Each starts with a variable's name. */
  reads: string[][];
}

/** Its message holds the policy's text and never the notebook's. */
export class ExpressionError extends Error {}

const nameOf = (signature: string): string => /(\w+)\(/.exec(signature)?.[1] ?? '';

const LOOPS = ['all', 'exists', 'exists_one', 'map', 'filter'];
const REGEX_METHODS = ['matches', 'find', 'findAll'];
const OWN_NAMES = [...new Set(Object.keys(FUNCTIONS).map(nameOf)), ...REGEX_METHODS];
export const SUPPORTED = {
  functions: 'has size int double string dyn quantity isQuantity'.split(' '),
  methods: [
    ...LOOPS,
    ...OWN_NAMES.filter((name) => name !== 'int'),
    ...Object.keys(SET_FUNCTIONS),
    ...'size startsWith endsWith join of none hasValue value or orValue'.split(' '),
    ...'compareTo isGreaterThan isLessThan add sub asApproximateFloat'.split(' '),
  ],
};

/** The library cannot replace its own functions, so ours get a prefix, and so do the calls to them. */
const OWN = 'kubernetes_';
const TIMED_OUT = new ExpressionError('it took too long');

class Sets {}

export class Compiler {
  readonly #patterns = new Map<string, RE2JS>();
  readonly #environment: Environment;
  #deadline = 0;

  constructor() {
    const methods = { ...FUNCTIONS, ...regexMethods((pattern) => this.#patterns.get(pattern) as RE2JS) };
    const own = Object.entries(methods).map(([signature, handler]) => [
      signature.replace(/\w+\(/, `${OWN}$&`),
      handler,
    ]);
    const sets = Object.entries(SET_FUNCTIONS).map(([name, test]) => [
      `Sets.${name}(list, list): bool`,
      (_: Sets, a: unknown[], b: unknown[]) => test(a, b),
    ]);
    const environment = celEnvironment(...VARIABLES).registerType('Sets', Sets);
    environment.registerOperator('optional<A> == optional<A>', optionalsAreEqual);
    environment.registerConstant('sets', 'Sets', new Sets());
    this.#environment = registerFunctions(environment, Object.fromEntries([...own, ...sets]));
  }

  async compile(source: string): Promise<Expression> {
    const program = this.#parse(source);
    for (const node of nodesOf(program.ast)) await this.#prepare(node);
    const { error, type } = program.check();
    if (error) throw new ExpressionError(error.summary.replaceAll(OWN, ''));
    if (type !== 'bool' && type !== 'dyn') throw new ExpressionError(`must give true or false, not ${type}`);

    const holds = (variables: Variables, deadline: number): boolean => {
      this.#deadline = deadline;
      let result: unknown;
      try {
        result = program(variables);
      } catch (error) {
        throw error === TIMED_OUT ? TIMED_OUT : failure(source, error);
      }
      if (typeof result !== 'boolean') throw new ExpressionError('it gave neither true nor false');
      return result;
    };
    return { holds, reads: pathsRead(program.ast).filter(([name]) => VARIABLES.some((known) => known === name)) };
  }

  #parse(source: string): ReturnType<Environment['parse']> {
    try {
      return this.#environment.parse(source);
    } catch (error) {
      throw new ExpressionError(messageOf(error).split('\n')[0]);
    }
  }

  async #prepare(node: ASTNode): Promise<void> {
    if (node.op === 'value' && typeof node.args === 'object' && node.args !== null) {
      throw new ExpressionError('bytes and unsigned integers are not supported');
    }
    if (node.op !== 'call' && node.op !== 'rcall') return;
    const [name] = node.args;
    if (!SUPPORTED[node.op === 'call' ? 'functions' : 'methods'].includes(name)) {
      throw new ExpressionError(`${name}() is not supported`);
    }
    if (OWN_NAMES.includes(name)) node.args[0] = OWN + name;
    if (node.op === 'call') return;
    const args = node.args[2];
    if (REGEX_METHODS.includes(name)) await this.#compilePattern(name, literalText(args[0]));
    if (LOOPS.includes(name) && args[1]) this.#watchClock(args[1]);
  }

  async #compilePattern(method: string, pattern: string | undefined): Promise<void> {
    if (pattern === undefined) throw new ExpressionError(`${method}() takes its pattern as a literal string`);
    const { RE2JS } = await import('re2js');
    try {
      this.#patterns.set(pattern, RE2JS.compile(pattern));
    } catch (error) {
      throw new ExpressionError(messageOf(error));
    }
  }

  /** The library has no cost limit. It looks up `evaluate` on a loop's body at every turn, and may replace it. */
  #watchClock(body: ASTNode): void {
    let evaluate: unknown = Reflect.get(body, 'evaluate');
    Object.defineProperty(body, 'evaluate', {
      get: () => {
        if (performance.now() > this.#deadline) throw TIMED_OUT;
        return evaluate;
      },
      set: (replacement) => {
        evaluate = replacement;
      },
    });
  }
}

/** The library's message may quote a value, so only its code and its place in the expression are kept. */
function failure(source: string, error: unknown): ExpressionError {
  const { code = 'invalid value', range } = error as { code?: string; range?: ASTNode['range'] };
  const place = range ? ` at ${source.slice(range.start, range.end).replace(/\s+/g, ' ')}` : '';
  return new ExpressionError(code.replaceAll('_', ' ') + place);
}
