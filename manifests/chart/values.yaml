# docs/install.md describes each value.
image: ""
imagePullSecrets: []
logLevel: info

trigger: watch
watchNamespaces: []
clusterDomain: cluster.local
policies: []
ownerChangesNeedDelete: false

notebooks:
  uid: 1000
  initImage: ""
  gitImage: ""
  s3fsImage: ""
  s3Endpoint: ""

webhook:
  platform: deployment
  replicas: 2
  url: ""
  caBundle: ""
  tlsSecret: ""
  certManager: false
  resources:
    requests: {cpu: 20m, memory: 64Mi}
    limits: {memory: 512Mi}

reconciler:
  replicas: 1
  resources:
    requests: {cpu: 20m, memory: 96Mi}
    limits: {memory: 1Gi}

knative:
  brokerClass: ""
  sweepSchedule: "*/5 * * * *"
  maxScale: 3
  resources:
    requests: {cpu: 20m, memory: 128Mi}
    limits: {memory: 1Gi}

keda:
  pollingInterval: 5
  cooldownPeriod: 120
  resources:
    requests: {cpu: 20m, memory: 96Mi}
    limits: {memory: 1Gi}

nodeSelector: {}
tolerations: []
priorityClassName: ""

networkPolicy:
  enabled: false
  fromNamespaces: [monitoring, keda, knative-serving, kourier-system, istio-system]

monitoring:
  serviceMonitor: false
  alerts: false
  labels: {}
