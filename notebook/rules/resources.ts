// Quantities, and a container's requests and limits.
import { NANOS_PER_UNIT, type Nanos, tryQuantity } from '../../kube/quantity.ts';
import { below, nearest, quote, type Report } from '../findings.ts';
import { isQualifiedName } from './names.ts';

type ResourceList = Record<string, string | number>;
export interface Resources {
  requests?: ResourceList;
  limits?: ResourceList;
}

const STANDARD = ['cpu', 'memory', 'ephemeral-storage'];
const HUGE_PAGES = 'hugepages-';

function quantityHint(text: string): string {
  const [, number, unit] = /^(\d{1,20}(?:\.\d{1,9})?) ?([kmgtp])i?b?$/i.exec(text) ?? [];
  return unit ? `did you mean ${number}${unit.toUpperCase()}i?` : 'write it like 500m, 2 or 10Gi';
}

/** The amount, or undefined after a report. Kubernetes reads a bare `Gi` as zero, which nobody means. */
export function checkQuantity(value: string | number, report: Report): Nanos | undefined {
  const amount = tryQuantity(value);
  if (amount === undefined || (amount === 0n && !/^[-+.]*\d/.test(String(value)))) {
    report(`${quote(value)} is not a quantity: ${quantityHint(String(value))}`);
  } else if (amount < 0n) report(`${quote(value)} is negative: remove the sign`);
  else return amount;
  return undefined;
}

/** A device, such as nvidia.com/gpu. */
function isExtended(name: string): boolean {
  return name.includes('/') && !name.includes('kubernetes.io/');
}

function checkResource(name: string, amount: Nanos, report: Report): void {
  if (name.startsWith(HUGE_PAGES)) {
    const page = tryQuantity(name.slice(HUGE_PAGES.length)) ?? 0n;
    if (page <= 0n || page % NANOS_PER_UNIT || !isQualifiedName(name)) report('name a page size, as in hugepages-2Mi');
    else if (amount % page) report('must be a multiple of the page size');
  } else if (!name.includes('/') || name.startsWith('requests.') || !isQualifiedName(`requests.${name}`)) {
    const meant = name.toLowerCase() === 'gpu' ? 'nvidia.com/gpu' : nearest(name, STANDARD);
    const fix = meant ? `did you mean "${meant}"?` : `use ${STANDARD.join(', ')} or a name such as nvidia.com/gpu`;
    report(`unknown resource: ${fix}`);
  } else if (isExtended(name) && amount % NANOS_PER_UNIT) report('must be a whole number');
}

function checkList(list: ResourceList, report: Report): Map<string, Nanos | undefined> {
  const amounts = new Map<string, Nanos | undefined>();
  for (const [name, value] of Object.entries(list)) {
    const here = below(report, name);
    const amount = checkQuantity(value, here);
    if (!STANDARD.includes(name)) checkResource(name, amount ?? 0n, here);
    amounts.set(name, amount);
  }
  return amounts;
}

export function checkResources({ requests = {}, limits = {} }: Resources, report: Report): void {
  const requested = checkList(requests, below(report, 'requests'));
  const allowed = checkList(limits, below(report, 'limits'));
  for (const [name, request] of requested) {
    const limit = allowed.get(name);
    if (request === undefined || (limit === undefined && allowed.has(name))) continue;
    if ((isExtended(name) || name.startsWith(HUGE_PAGES)) && request !== limit) {
      report('cannot be overcommitted: set the same amount under limits', 'requests', name);
    } else if (limit !== undefined && request > limit) {
      const [asked, most] = [requests, limits].map((list) => quote(list[name] ?? ''));
      report(`${asked} is above the limit of ${most}: lower the request or raise the limit`, 'requests', name);
    }
  }
  const names = [...requested.keys(), ...allowed.keys()];
  if (names.some((name) => name.startsWith(HUGE_PAGES)) && !names.includes('cpu') && !names.includes('memory')) {
    report('huge pages need cpu or memory too: add one of them');
  }
}
