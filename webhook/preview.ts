// Says what an allowed update will do to the running notebook.
import type { Report } from '../notebook/findings.ts';
import { changedFields, podInput } from '../notebook/hash.ts';
import { VOLUME_NOT_MOUNTED } from '../notebook/names.ts';
import type { Notebook } from '../notebook/schema.ts';

function previewPod(notebook: Notebook, old: Notebook, warn: Report): void {
  if (old.spec.suspend) return;
  const isOnVolume = old.spec.storage && !old.status?.conditions?.some(({ reason }) => reason === VOLUME_NOT_MOUNTED);
  const lack = old.spec.storage ? 'Its Pod does not mount the storage yet' : 'It has no storage';
  const loss = isOnVolume ? '' : ` ${lack}, so its files will be discarded: download them first.`;
  if (notebook.spec.suspend) {
    if (loss) warn(`this stops the notebook.${loss}`, 'spec', 'suspend');
    return;
  }
  const changed = changedFields(podInput(old), podInput(notebook));
  if (changed.length > 0) warn(`this restarts the notebook (changed: ${changed.join(', ')}).${loss}`, 'spec');
}

export function previewUpdate(notebook: Notebook, old: Notebook, warn: Report): void {
  // A notebook that is being deleted is not reconciled any more.
  if (old.metadata.deletionTimestamp) return;
  previewPod(notebook, old, warn);
  if (old.spec.storage && old.spec.volumeRetention === 'Delete' && notebook.spec.volumeRetention !== 'Delete') {
    warn(
      'Retain holds once the status has caught up. Before you delete the notebook, wait until ' +
        'status.observedGeneration equals metadata.generation.',
      'spec',
      'volumeRetention',
    );
  }
}
