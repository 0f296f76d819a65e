// The field names and types in `podOverrides`, which the CRD leaves unchecked.
import { isRecord } from '../../kube/json.ts';
import { type FieldType, memberType, POD_SPEC, type ScalarKind } from '../../kube/pod-types.ts';
import { below, nearest, type Report } from '../findings.ts';
import { checkQuantity } from './resources.ts';
import { MAX_ITEMS, wrongType } from './shape.ts';

const JSON_TYPES: Record<ScalarKind, string[]> = {
  string: ['string'],
  boolean: ['boolean'],
  integer: ['integer'],
  quantity: ['string', 'number'],
  'int-or-string': ['string', 'integer'],
};

const containers = memberType(POD_SPEC, 'containers');
const CONTAINER = containers?.kind === 'list' ? containers.items : undefined;

/** For the fields that people put at the top of the patch, and that no later Kubernetes will. */
function misplaced(field: string): string | undefined {
  if (field === 'spec') return "podOverrides is the Pod's spec itself: move these fields up one level";
  if (['metadata', 'labels', 'annotations'].includes(field)) return "only the Pod's spec can be patched: remove this";
  return memberType(CONTAINER, field) && "is a container's field: put it under containers, in the entry named marimo";
}

class Walk {
  /** False once a value has a type that the rules on the Pod could not read. */
  isReadable = true;

  check(value: unknown, type: FieldType, deny: Report, warn: Report): void {
    if (type.kind === 'list') {
      if (!Array.isArray(value)) return this.#refuse(wrongType(value, 'array'), deny);
      if (value.length > MAX_ITEMS) return this.#refuse(`has too many entries: use at most ${MAX_ITEMS}`, deny);
      value.forEach((item, index) => this.check(item, type.items, below(deny, index), below(warn, index)));
    } else if (type.kind === 'object' || type.kind === 'map') {
      if (!isRecord(value)) return this.#refuse(wrongType(value, 'object'), deny);
      this.#checkMembers(value, type, deny, warn);
    } else {
      const wanted = JSON_TYPES[type.kind];
      const fits = wanted.includes(typeof value) || (wanted.includes('integer') && Number.isSafeInteger(value));
      if (!fits) return this.#refuse(wrongType(value, ...wanted), deny);
      if (type.kind === 'quantity') checkQuantity(value as string | number, deny);
    }
  }

  #checkMembers(members: Record<string, unknown>, type: FieldType, deny: Report, warn: Report): void {
    const entries = Object.entries(members);
    if (entries.length > MAX_ITEMS) return this.#refuse(`has too many entries: use at most ${MAX_ITEMS}`, deny);
    for (const [key, value] of entries) {
      // The merge judges its own directives.
      if (key.startsWith('$')) continue;
      const member = memberType(type, key);
      if (member) {
        if (value !== null) this.check(value, member, below(deny, key), below(warn, key));
      } else if (type.kind === 'object') {
        const meant = nearest(key, [...type.fields.keys()]);
        const mistake = meant ? `unknown field: did you mean "${meant}"?` : type === POD_SPEC && misplaced(key);
        if (mistake) deny(mistake, key);
        else warn('unknown field: unless your Kubernetes is newer and has it, the Pod will be refused', key);
      }
    }
  }

  #refuse(message: string, deny: Report): void {
    this.isReadable = false;
    deny(message);
  }
}

/** True if every known field has its type, so that the merged Pod can be read. */
export function checkOverrides(podOverrides: object, deny: Report, warn: Report): boolean {
  const walk = new Walk();
  walk.check(podOverrides, POD_SPEC, deny, warn);
  return walk.isReadable;
}
