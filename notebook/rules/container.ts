// What the API server demands of one container, whatever the rest of its Pod.
import type { V1Container, V1SeccompProfile, V1SecurityContext } from '@kubernetes/client-node';
import { below, type Report } from '../findings.ts';
import { checkEnv, type Env } from './env.ts';
import { isRelativePath } from './names.ts';
import { checkResources, type Resources } from './resources.ts';

export type Container = Pick<V1Container, 'image' | 'securityContext' | 'volumeMounts'> & {
  env?: Env;
  resources?: Resources;
};

const PROFILE_TYPES = ['RuntimeDefault', 'Localhost', 'Unconfined'];

function checkChoice(value: string | undefined, choices: string[], report: Report, field: string): void {
  if (value !== undefined && !choices.includes(value)) report(`must be ${choices.join(' or ')}`, field);
}

export function checkProfiles(
  context: Partial<Record<'seccompProfile' | 'appArmorProfile', V1SeccompProfile>>,
  report: Report,
): void {
  for (const kind of ['seccompProfile', 'appArmorProfile'] as const) {
    if (!context[kind]) continue;
    const { type, localhostProfile: name } = context[kind];
    checkChoice(type, PROFILE_TYPES, below(report, kind), 'type');
    if (type !== 'Localhost') {
      if (name !== undefined) report('is only for type Localhost: remove it', kind, 'localhostProfile');
    } else if (!name || name !== name.trim() || (kind === 'seccompProfile' && !isRelativePath(name))) {
      report('must name a profile on the node, such as profiles/audit', kind, 'localhostProfile');
    }
  }
}

function checkSecurityContext(context: V1SecurityContext, report: Report): void {
  const escalates = context.privileged || context.capabilities?.add?.includes('CAP_SYS_ADMIN');
  if (escalates && context.allowPrivilegeEscalation === false) {
    report('cannot be false with privileged or CAP_SYS_ADMIN: set it to true', 'allowPrivilegeEscalation');
  }
  checkChoice(context.procMount, ['Default', 'Unmasked'], report, 'procMount');
  checkProfiles(context, report);
  if (Object.keys(context.windowsOptions ?? {}).length > 0) {
    report('notebooks run on Linux: remove this field', 'windowsOptions');
  }
}

export function checkContainer(container: Container, report: Report): void {
  const { image = '', env, resources, securityContext, volumeMounts } = container;
  if (!/^\S+$/.test(image) || image.includes('://')) {
    report('must name an image, such as registry.example.com/team/image:1.0, with no scheme or spaces', 'image');
  }
  if (env) checkEnv(env, below(report, 'env'));
  if (resources) checkResources(resources, below(report, 'resources'));
  if (securityContext) checkSecurityContext(securityContext, below(report, 'securityContext'));
  volumeMounts?.forEach(({ mountPath, subPath = '', mountPropagation }, index) => {
    const here = below(report, 'volumeMounts', index);
    if (!mountPath) here('must be a path, such as /data', 'mountPath');
    if (!isRelativePath(subPath)) here('must be a relative path without ".."', 'subPath');
    if (mountPropagation === 'Bidirectional' && !securityContext?.privileged) {
      here('needs a privileged container: use HostToContainer', 'mountPropagation');
    }
  });
}
