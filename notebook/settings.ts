/** What the cluster's admin decides about every notebook. None of it is hashed: a change restarts nothing. */
export interface Settings {
  initImage: string;
  gitImage: string;
  s3fsImage: string;
  s3Endpoint: string;
  /** Undefined leaves the choice to the platform, as OpenShift requires. */
  notebookUid: number | undefined;
  clusterDomain: string;
}

export const DEFAULT_SETTINGS: Settings = {
  initImage: 'busybox:1.36',
  gitImage: 'alpine/git:2.49.1',
  s3fsImage: 'ghcr.io/marimo-team/marimo-operator/s3fs:v0.2.2',
  s3Endpoint: 'https://cwobject.com',
  notebookUid: 1000,
  clusterDomain: 'cluster.local',
};
