// Expressions with the result that Kubernetes gives, run through our CEL and the API server's.
import { notebook } from './admission.ts';

export const CEL_OBJECT = notebook(
  {
    image: 'ghcr.io/marimo-team/marimo:0.20',
    port: 2718,
    content: 'é😀 Straße\n',
    storage: { size: '1.5Gi' },
    env: [
      { name: 'A', value: '1' },
      { valueFrom: { fieldRef: { fieldPath: 'metadata.name' } }, name: 'B' },
    ],
    resources: { limits: { cpu: 2, memory: '1Gi' }, requests: { memory: '1Gi', cpu: 2 } },
    sidecars: [{ args: ['a', 'b'], name: 'db', image: 'postgres' }],
    podOverrides: { tolerations: [{ key: 'a', operator: 'Exists' }], constructor: { x: 1 } },
  },
  { labels: { team: 'ml', 'a.com/b': 'c' } },
);

const S = 'object.spec';
const TEXT = `${S}.content`;

const TRUE = [
  `${S}.port == 2718 && ${S}.port > 1024 && ${S}.port % 2 == 0 && ${S}.port / 1000 == 2 && -${S}.port < 0`,
  `${S}.port == 2718.0 && ${S}.port < 2718.5 && double(${S}.port) / 2.0 == 1359.0 && int(2.9) == 2 && int('12') == 12`,
  `string(${S}.port) == '2718' && string(true) == 'true' && string(1.5) == '1.5'`,
  `has(${S}.storage) && !has(${S}.auth) && has(${S}.storage.size)`,
  `oldObject == null && request.operation == 'CREATE' && request.namespace == 'default' && request.dryRun`,
  `'system:authenticated' in request.userInfo.groups && size(request.userInfo.username) > 0`,
  `'team' in object.metadata.labels && object.metadata.labels['a.com/b'] == 'c' && !('x' in object.metadata.labels)`,
  `object.metadata.labels == {'a.com/b': 'c', 'team': 'ml'} && object.metadata.labels.all(k, size(k) > 3)`,
  `${S}.resources.limits == ${S}.resources.requests`,
  `${S}.resources.limits != object.metadata.labels && ${S}.env[0] != ${S}.env[1] && ${S}.port != ${S}.image`,
  `${S}.env[1] in ${S}.env && !(${S}.sidecars[0] in ${S}.env) && !(${S}.image in ${S}.env)`,
  `size(${S}.env + ${S}.sidecars) == 3 && (${S}.sidecars + ${S}.env).all(x, has(x.name))`,
  `${S}.podOverrides.constructor.x == 1 && !has(${S}.toString) && !('__proto__' in ${S})`,
  `${S}.?auth.?password.orValue('none') == 'none' && ${S}.?storage.size.hasValue() && ${S}.?storage.size.value() == '1.5Gi'`,
  `object.metadata.labels[?'x'].or(object.metadata.labels[?'team']).orValue('') == 'ml' && !${S}.env[?5].hasValue()`,
  `dyn(1) == 1.0 && dyn('a') != 1 && double('1.5') == 1.5 && string(double(${S}.port)) == '2718'`,
  `optional.of(1).hasValue() && !optional.none().hasValue()`,
  `${S}.?storage == ${S}.?storage && ${S}.?storage != ${S}.?auth && ${S}.?auth == optional.none() && ${S}.?port == optional.of(2718)`,
  `${S}.env.exists(e, has(e.valueFrom)) && ${S}.env.exists_one(e, e.name == 'A') && ${S}.env.all(e, size(e.name) == 1)`,
  `${S}.env.map(e, e.name) == ['A', 'B'] && ${S}.env.map(e, has(e.value), e.value) == ['1']`,
  `${S}.env.filter(e, has(e.value)).size() == 1 && ${S}.env.exists(e, e.value == '1')`,
  `${S}.missing == 1 || true`,
  `!(${S}.missing == 1 && false)`,
  `(has(${S}.auth) ? ${S}.auth.password : 'x') == 'x'`,
  `quantity(${S}.storage.size) == quantity('1536Mi') && quantity('1') != quantity('1001m')`,
  `quantity('1Gi').isGreaterThan(quantity('1G')) && quantity('999m').isLessThan(quantity('1')) && quantity('1k').compareTo(quantity('1e3')) == 0`,
  `quantity('1Gi').add(quantity('1Gi')).sub(1).compareTo(quantity('2Gi')) == -1 && quantity('500m').asApproximateFloat() == 0.5`,
  `isQuantity('1e3') && !isQuantity('10GB') && !isQuantity('') && !isQuantity(' 1')`,
  `${S}.image.startsWith('ghcr.io/') && ${S}.image.endsWith(':0.20') && ${S}.image.contains('marimo')`,
  `${S}.image.matches(r'^ghcr\\.io/[[:alpha:]-]+/') && ${S}.image.matches('(?i)MARIMO') && ${TEXT}.matches(r'^\\pL. ')`,
  `!${TEXT}.matches('e$') && ${TEXT}.matches(r'(?s)e.\\z') && !'${'a'.repeat(40)}!'.matches('^(a+)+$')`,
  `${S}.image.find('[0-9]+') == '0' && ${S}.image.findAll('[0-9]+') == ['0', '20'] && 'a'.find('b') == '' && 'baac'.findAll('a*') == ['', 'aa', '']`,
  `size(${TEXT}) == 10 && ${TEXT}.charAt(1) == '😀' && ${TEXT}.charAt(10) == '' && ${TEXT}.substring(1, 4) == '😀 S' && 'abc'.substring(3) == ''`,
  `${TEXT}.indexOf('S') == 3 && ${TEXT}.lastIndexOf('e') == 8 && 'a'.indexOf('b') == -1 && 'ab'.lastIndexOf('') == 2`,
  `${TEXT}.upperAscii() == 'é😀 STRAßE\\n' && 'ÉA'.lowerAscii() == 'Éa' && ' \\u0085a\\ufeff\\n'.trim() == 'a\\ufeff'`,
  `'a,b,c'.split(',') == ['a', 'b', 'c'] && 'a,b,c'.split(',', 2) == ['a', 'b,c'] && 'a,b'.split(',', 0) == [] && 'a😀'.split('') == ['a', '😀']`,
  `'aaa'.replace('a', '$&') == '$&$&$&' && 'aaa'.replace('a', 'b', 2) == 'bba' && 'aaa'.replace('a', 'b', 0) == 'aaa' && 'ab'.replace('', '-') == '-a-b-'`,
  `${S}.sidecars[0].args.join('-') == 'a-b' && ['a', 'b'].join() == 'ab'`,
  `[1, 2, 2].isSorted() && !['b', 'a'].isSorted() && [3, 1, 2].min() == 1 && [3, 1, 2].max() == 3 && ['a', 'b'].max() == 'b'`,
  `[1, 2].sum() == 3 && [0.5, 0.25].sum() == 0.75 && ${S}.env.filter(e, false).map(e, 1).sum() == 0`,
  `[1, 2, 1].indexOf(1) == 0 && [1, 2, 1].lastIndexOf(1) == 2 && ${S}.sidecars[0].args.indexOf('b') == 1`,
  `sets.contains(${S}.sidecars[0].args, ['b']) && sets.intersects([1, 2], [2, 3]) && sets.equivalent([1, 1], [1]) && !sets.contains([1], [2])`,
];

const FALSE = [
  `has(${S}.image.tag)`,
  `${S}.env.all(e, has(e.value))`,
  `${S}.env.all(e, e.value == '2')`,
  `${S}.image.matches('^marimo')`,
  `${S}.image == 2718`,
  `quantity(${S}.storage.size).isLessThan(quantity('1.5Gi'))`,
];

const ERROR = [
  `${S}.auth.password == 1`,
  `has(${S}.auth.password)`,
  `${S}.env[2].name == 'C'`,
  `${S}.env[-1].name == 'B'`,
  `double(${S}.image.substring(0, 0)) == 0.0`,
  `${S}.env.join() == ''`,
  `${S}.image.contains(${S}.port)`,
  `${S}.env.all(e, e.value == '1')`,
  `${S}.env.exists_one(e, e.value == '1')`,
  `${S}.port + 0.5 > 1.0`,
  `${S}.image < 1`,
  `${S}.port / 0 == 1`,
  `9223372036854775807 + ${S}.port > 0`,
  `int(${S}.image) == 1`,
  `int(${S}.image.substring(0, 0)) == 0`,
  `int(double(${S}.port) * 1e30) > 0`,
  `quantity(${S}.image).isLessThan(quantity('1'))`,
  `quantity(${S}.resources.limits.cpu).isLessThan(quantity('3'))`,
  `${S}.?auth.value() == 1`,
  `${TEXT}.substring(11) == ''`,
  `${TEXT}.substring(2, 1) == ''`,
  `${S}.env.filter(e, false).map(e, 1).min() == 0`,
];

export const CEL_CASES = Object.entries({ true: TRUE, false: FALSE, error: ERROR }).flatMap(([result, expressions]) =>
  expressions.map((expression) => ({ expression, result })),
);
