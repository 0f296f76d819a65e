// The one schema. The build turns it into the CRD and the ajv validator; running code imports only its types.
import { Optional as optional, type Static, Type } from '@sinclair/typebox';
import type { Metadata } from '../kube/resources.ts';
import {
  choice,
  env,
  flag,
  keyOf,
  object,
  port,
  requestsAndLimits,
  resourceClaims,
  securityContext,
  strings,
  text,
  volumeMounts,
} from './container-schema.ts';

export const NOTEBOOK_DESCRIPTION =
  'A marimo notebook, with its Pod, Service and volume. To create one is to create a Pod in this namespace.';

const stringMap = (description: string) =>
  Type.Unsafe({ type: 'object', description, additionalProperties: Type.String() });
const SET_BY_SERVER = [
  'uid',
  'resourceVersion',
  'generation',
  'selfLink',
  'creationTimestamp',
  'deletionTimestamp',
  'deletionGracePeriodSeconds',
  'managedFields',
];

/** The API server checks metadata itself, so only editors and `check` use this. */
export const metadataSchema = object('Standard object metadata.', {
  name: optional(text('Also names the Pod, the Service and the volume claim.')),
  generateName: optional(text('A prefix for a generated name.')),
  namespace: optional(text("The notebook's namespace.")),
  labels: optional(stringMap('Labels. Changing them restarts nothing.')),
  annotations: optional(stringMap('Annotations. Changing marimo.io/restarted-at restarts the notebook.')),
  finalizers: optional(strings('What must finish before the notebook is deleted.')),
  ownerReferences: optional(Type.Array(Type.Unsafe({ type: 'object' }), { description: "The notebook's owners." })),
  ...Object.fromEntries(SET_BY_SERVER.map((name) => [name, optional(Type.Any({ description: 'Set by the server.' }))])),
});

const storage = object(
  'A persistent volume for the notebook folder. It may be added once, and then never changed or removed. ' +
    'Without it, files last only as long as the Pod.',
  {
    size: optional(text('The size to request, such as 10Gi.', { default: '1Gi', maxLength: 64 })),
    storageClassName: optional(text("The storage class. Defaults to the cluster's default class.", { maxLength: 253 })),
  },
);

// Pruning would turn a misspelt or null password into `auth: {}`, which is open, so both are kept for the webhook.
const auth = object(
  'Who may open the notebook. Absent: a random token, printed in the log. With password: the value in a Secret. ' +
    'Exactly {}: anyone who can reach it.',
  {
    password: optional(
      object(
        'Require a password.',
        { secretKeyRef: object('The Secret key that holds the password. It cannot be optional.', keyOf('Secret')) },
        { nullable: true },
      ),
    ),
  },
  { 'x-kubernetes-preserve-unknown-fields': true },
);

const sidecar = object('A container that runs beside marimo and shares the notebook folder.', {
  name: text("The container's name, unique in the Pod."),
  image: text("The container's image."),
  exposePort: optional(port("A port of the sidecar to add to the notebook's Service.")),
  env: optional(env("The sidecar's environment variables.")),
  command: optional(strings("Replaces the image's entry point.")),
  args: optional(strings('Arguments to the entry point.')),
  resources: optional(object("The sidecar's resources.", { ...requestsAndLimits, claims: optional(resourceClaims) })),
  securityContext: optional(securityContext),
  volumeMounts: optional(volumeMounts),
});

export const specSchema = object(
  'What to run. A change restarts the notebook, except to suspend and volumeRetention.',
  {
    image: optional(text('The image that holds marimo.', { default: 'ghcr.io/marimo-team/marimo:latest' })),
    port: optional(port('The port that marimo and its Service listen on.', { default: 2718 })),
    mode: optional(
      choice('edit serves the editor. run serves the notebook as a read-only app.', ['edit', 'run'], {
        default: 'edit',
      }),
    ),
    source: optional(text('A git URL to clone into the notebook folder. Excludes content.')),
    sourceRef: optional(text("The branch, tag or commit of source. Defaults to the repository's default branch.")),
    content: optional(
      text("The notebook's text, Python or Markdown. Excludes source. With neither, the folder is served."),
    ),
    storage: optional(storage),
    volumeRetention: optional(
      choice(
        'What happens to the volume when the notebook is deleted. Retain, the default, keeps it for the next ' +
          'notebook of this name. Delete destroys it.',
        ['Retain', 'Delete'],
      ),
    ),
    suspend: optional(flag('Stop the Pod, and keep the volume and the Service.')),
    auth: optional(auth),
    env: optional(env('Environment variables of the marimo container.')),
    resources: optional(object('Resources of the marimo container.', requestsAndLimits)),
    baseUrl: optional(text('A path prefix to serve under, such as /team/nb.')),
    sidecars: optional(Type.Array(sidecar, { description: 'More containers. They need storage.', maxItems: 64 })),
    mounts: optional(
      Type.Array(Type.String(), {
        description: 'S3 buckets to mount, each as cw://bucket[/path][:/mount]. Each adds a privileged sidecar.',
        maxItems: 32,
      }),
    ),
    podOverrides: optional(
      Type.Unsafe<Record<string, unknown>>({
        type: 'object',
        description: "A strategic merge patch on the Pod's spec, such as {nodeSelector: {pool: gpu}}.",
        'x-kubernetes-preserve-unknown-fields': true,
      }),
    ),
  },
  // The storage rules sit on spec, and are skipped unless spec always exists.
  { default: {} },
);

const time = (description: string) => text(description, { format: 'date-time' });
const count = (description: string) => Type.Integer({ description });

const condition = object('One aspect of the state.', {
  type: text('Ready, RestartPending, or a type of another controller.'),
  status: choice('Whether the condition holds.', ['True', 'False', 'Unknown']),
  reason: text('The cause, as one word.'),
  message: text('The cause, and what to do about it.'),
  lastTransitionTime: time('When status last changed.'),
  observedGeneration: optional(count('The generation that this describes.')),
});

const failedStep = object('A write that the API server did not accept.', {
  step: text('What was tried, such as "create Pod".'),
  reason: text('The cause, as one word.'),
  message: text('The cause, in full.'),
  transient: flag('Whether it may pass with nothing changed, as when the API server failed.'),
  generation: count('The generation that it was tried for. A new one is tried at once.'),
  attempts: count('How often it has failed in a row.'),
  retryAt: time('When it is tried again.'),
});

const endedPod = object('The last Pod that failed, was evicted or completed.', {
  uid: text("The Pod's UID."),
  count: count('How many Pods have ended in quick succession.'),
  replaceAt: time('When it is, or was, replaced.'),
});

export const statusSchema = object('What the reconciler last saw.', {
  phase: optional(
    choice('Running means that the current spec answers.', ['Pending', 'Running', 'Failed', 'Suspended']),
  ),
  url: optional(text("The notebook's address inside the cluster.")),
  auth: optional(choice('How the spec protects the notebook.', ['Token', 'Password', 'Open'])),
  sourceHash: optional(text('A digest of content, or of the source URL.')),
  podName: optional(text("The notebook's Pod.")),
  serviceName: optional(text("The notebook's Service.")),
  claimName: optional(text("The notebook's PersistentVolumeClaim.")),
  observedGeneration: optional(count('The generation that this status describes.')),
  conditions: optional(
    Type.Array(condition, {
      description:
        'Ready says whether the notebook answers, and why not. RestartPending says that its Pod is outdated.',
      'x-kubernetes-list-type': 'map',
      'x-kubernetes-list-map-keys': ['type'],
    }),
  ),
  failedSteps: optional(Type.Array(failedStep, { description: 'Writes that are waiting for another try.' })),
  endedPod: optional(endedPod),
});

type Defaulted<T, K extends keyof T> = T & Required<Pick<T, K>>;

/** A spec as the API server stores it, with the CRD's defaults filled in. */
export type NotebookSpec = Defaulted<Static<typeof specSchema>, 'image' | 'port' | 'mode'> & {
  storage?: Defaulted<Static<typeof storage>, 'size'>;
};
export type Sidecar = Static<typeof sidecar>;
export type NotebookStatus = Static<typeof statusSchema>;
export type Condition = Static<typeof condition>;
export type FailedStep = Static<typeof failedStep>;

export interface Notebook {
  apiVersion?: string;
  kind?: string;
  metadata: Metadata;
  spec: NotebookSpec;
  status?: NotebookStatus;
}
