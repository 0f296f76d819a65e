// Every metric that is served. Label values come from fixed sets, never from a user's text.
import { Counter, Gauge, Histogram, Registry } from 'prom-client';

const PREFIX = 'marimo_serverless_';

/** One method for each thing that a command can report. A metric exists once its method has been called. */
export class Metrics extends Registry {
  admissions(): (endpoint: 'mutate' | 'validate', result: 'allowed' | 'denied' | 'error', seconds: number) => void {
    const total = this.#counter('admissions_total', 'Admission reviews answered.', 'endpoint', 'result');
    const duration = this.#histogram('admission_duration_seconds', 'Time to judge a review.', [0.001, 0.01, 0.1, 1]);
    return (endpoint, result, seconds) => {
      total.inc({ endpoint, result });
      duration.observe(seconds);
    };
  }

  policyReloads(): (result: 'loaded' | 'failed') => void {
    const total = this.#counter('policy_reloads_total', 'Changes of the policy file.', 'result');
    for (const result of ['loaded', 'failed']) total.inc({ result }, 0);
    let isBroken = false;
    this.#gauge('policy_broken', '1 while the policy file cannot be loaded.', [], (gauge) =>
      gauge.set(Number(isBroken)),
    );
    return (result) => {
      total.inc({ result });
      isBroken = result === 'failed';
    };
  }

  certificateExpiry(read: () => Date | undefined): void {
    this.#gauge('certificate_expiry_timestamp_seconds', 'When the served certificate expires.', [], (gauge) => {
      const expiry = read();
      if (expiry) gauge.set(expiry.getTime() / 1000);
      else gauge.remove();
    });
  }

  apiRequests(): (method: string, code: number) => void {
    const total = this.#counter(
      'api_requests_total',
      'Requests to the API server. Code 0: no answer.',
      'method',
      'code',
    );
    return (method, code) => total.inc({ method, code });
  }

  reconciles(): (result: 'done' | 'retry' | 'error', seconds: number) => void {
    const total = this.#counter('reconciles_total', 'Reconcile runs.', 'result');
    const duration = this.#histogram('reconcile_duration_seconds', 'Time for one run.', [0.01, 0.1, 0.5, 2, 10]);
    return (result, seconds) => {
      total.inc({ result });
      duration.observe(seconds);
    };
  }

  queueDepth(read: () => number): void {
    this.#gauge('queue_depth', 'Notebooks waiting for their turn.', [], (gauge) => gauge.set(read()));
  }

  notebooksByPhase(read: () => Record<string, number>): void {
    this.#gauge('notebooks', 'Notebooks in each phase.', ['phase'], (gauge) => {
      for (const [phase, count] of Object.entries(read())) gauge.set({ phase }, count);
    });
  }

  #counter(name: string, help: string, ...labelNames: string[]): Counter {
    return new Counter({ name: PREFIX + name, help, labelNames, registers: [this] });
  }

  #histogram(name: string, help: string, buckets: number[]): Histogram {
    return new Histogram({ name: PREFIX + name, help, buckets, registers: [this] });
  }

  #gauge(name: string, help: string, labelNames: string[], fill: (gauge: Gauge) => void): void {
    const gauge: Gauge = new Gauge({
      name: PREFIX + name,
      help,
      labelNames,
      registers: [this],
      collect: () => fill(gauge),
    });
  }
}
