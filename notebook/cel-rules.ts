// Rules in CEL, over the spec. The webhook evaluates them, and the CRD carries the same text.
import type { NotebookSpec } from './schema.ts';

export interface CelRule {
  /** Below `spec`, with dots. */
  field: string;
  rule: string;
  message: string;
}

/** Holds for every new spec, `self`. An update that leaves the fields in `reads` alone may go on breaking it. */
export interface StateRule extends CelRule {
  reads: (keyof NotebookSpec)[];
}

const LABEL = '[a-z0-9]([-a-z0-9]*[a-z0-9])?';
const isSubdomain = (text: string): string => `size(${text}) <= 253 && ${text}.matches('^${LABEL}([.]${LABEL})*$')`;

const PASSWORD = 'self.auth.password.secretKeyRef';
const NO_PASSWORD = '!has(self.auth) || !has(self.auth.password)';

export const STATE_RULES: StateRule[] = [
  {
    field: 'content',
    reads: ['source', 'content'],
    rule: '!has(self.source) || !has(self.content)',
    message: 'source and content exclude each other: remove one of them',
  },
  {
    field: 'sidecars',
    reads: ['sidecars', 'storage'],
    rule: '!has(self.sidecars) || size(self.sidecars) == 0 || has(self.storage)',
    message: 'sidecars need storage: add spec.storage, such as {size: 1Gi}',
  },
  {
    field: 'auth.password.secretKeyRef.name',
    reads: ['auth'],
    rule: `${NO_PASSWORD} || has(${PASSWORD}.name) && ${isSubdomain(`${PASSWORD}.name`)}`,
    message: 'must name a Secret: use up to 253 lower-case letters, digits, "-" and "."',
  },
  {
    field: 'auth.password.secretKeyRef.key',
    reads: ['auth'],
    rule:
      `${NO_PASSWORD} || size(${PASSWORD}.key) <= 253 && ${PASSWORD}.key.matches('^[-._a-zA-Z0-9]+$') && ` +
      `${PASSWORD}.key != '.' && !${PASSWORD}.key.startsWith('..')`,
    message: 'must name a key of the Secret: use up to 253 letters, digits, "-", "_" and "."',
  },
  {
    field: 'auth.password.secretKeyRef.optional',
    reads: ['auth'],
    rule: `${NO_PASSWORD} || !has(${PASSWORD}.optional) || !${PASSWORD}.optional`,
    message: 'the password cannot be optional: remove this field',
  },
];

const NOT_IN_BOTH = '!has(oldSelf.storage) || !has(self.storage)';
const [SIZE, OLD_SIZE] = ['self.storage.size', 'oldSelf.storage.size'];
const [CLASS, OLD_CLASS] = ['self.storage.storageClassName', 'oldSelf.storage.storageClassName'];

/**
 * Compare `self` with `oldSelf`. They sit on the spec, since a rule on `storage` is skipped when that field comes or
 * goes. A stored size or class that is invalid never made a volume, so it may be corrected.
 */
export const TRANSITION_RULES: CelRule[] = [
  {
    field: 'storage',
    rule: '!has(oldSelf.storage) || has(self.storage)',
    message: 'storage is immutable once set, and cannot be removed: put it back, or create another notebook',
  },
  {
    field: 'storage.size',
    rule:
      `${NOT_IN_BOTH} || ${SIZE} == ${OLD_SIZE} || ` +
      `!isQuantity(${OLD_SIZE}) || !quantity(${OLD_SIZE}).isGreaterThan(quantity('0')) || ` +
      `isQuantity(${SIZE}) && quantity(${SIZE}).compareTo(quantity(${OLD_SIZE})) == 0`,
    message:
      'storage is immutable once set: put the size back. To grow the volume, edit the PVC itself: ' +
      `kubectl patch pvc NAME -p '{"spec":{"resources":{"requests":{"storage":"SIZE"}}}}'`,
  },
  {
    field: 'storage.storageClassName',
    rule:
      `${NOT_IN_BOTH} || (has(${OLD_CLASS}) ? has(${CLASS}) && ${CLASS} == ${OLD_CLASS} || ` +
      `${OLD_CLASS} != '' && !(${isSubdomain(OLD_CLASS)}) : !has(${CLASS}))`,
    message: 'storage is immutable once set: put the class back, or create another notebook and copy the files',
  },
];
