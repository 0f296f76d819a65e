import { desiredConfigMap } from '../notebook/children.ts';
import { contentHash } from '../notebook/hash.ts';
import { ADOPTED_DIGEST_KEY } from '../notebook/names.ts';
import { isUsable, mayCreate, mend } from './ownership.ts';
import type { ChildStep, Situation } from './steps.ts';

const kind = 'ConfigMap';

export function holdsContent({ notebook, own }: Situation): boolean {
  const configMap = own[kind];
  return configMap !== undefined && configMap.isStamped && contentHash(configMap.digest) === notebook.sourceHash;
}

/** Follows `content`, but stays as it is for an older Pod until that Pod's successor has passed its dry run. */
export function planConfigMap(situation: Situation): ChildStep | undefined {
  const { notebook, own, progress } = situation;
  const configMap = own[kind];
  if (!configMap) {
    const object = mayCreate(situation, kind) && desiredConfigMap(notebook);
    return object ? { action: 'create', kind, object } : undefined;
  }
  if (notebook.problem || configMap.isTerminating || holdsContent(situation)) return mend(situation, kind, configMap);

  const servesOlderPod = isUsable(own.Pod) && own.Pod?.hash !== notebook.hash;
  const wanted = desiredConfigMap(notebook);
  if (!wanted) return servesOlderPod ? mend(situation, kind, configMap) : { action: 'delete', kind, child: configMap };
  if (servesOlderPod && progress.acceptedHash !== notebook.hash) return mend(situation, kind, configMap);

  // By this digest the next Pod tells edits on an adopted volume from a change of `content`. An app has no edits, and
  // content that marimo-operator stored after it made the Pod never reached the volume.
  const isOnVolume = !own.Pod || configMap.dataWrittenAt <= own.Pod.createdAt;
  const marksEdits = !configMap.isStamped && notebook.spec.mode === 'edit' && isOnVolume;
  const data = marksEdits ? { ...wanted.data, [ADOPTED_DIGEST_KEY]: configMap.digest } : wanted.data;
  return mend(situation, kind, configMap, { metadata: { annotations: wanted.metadata.annotations }, data });
}
