// A fresh control plane with notebooks in it, seen by an operator from some distance.
import { readFileSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { watch } from '../../kube/watch.ts';
import { NOTEBOOKS } from '../../notebook/names.ts';
import { startCluster } from '../support/cluster.ts';
import { inParallel } from './measure.ts';
import { notebook } from './notebooks.ts';

/** The API server holds each create for 2 s during a CRD's first 5 s. */
const CRD_SETTLE_MS = 6000;
const GIVE_UP_MS = 900_000;

export async function withCluster(work) {
  const cluster = await startCluster();
  try {
    return await work(cluster, sleep(CRD_SETTLE_MS));
  } finally {
    await cluster.stop();
  }
}

/** A TCP relay on loopback that holds every byte for half the round trip. */
async function delayed(port, roundTripMs) {
  const relay = (from, to) => {
    from.setNoDelay().on('data', (chunk) => setTimeout(() => to.write(chunk), roundTripMs / 2));
    from.on('error', () => {}).on('close', () => setTimeout(() => to.destroy(), roundTripMs));
  };
  const server = createServer((client) => {
    const upstream = connect(port, '127.0.0.1');
    relay(client, upstream);
    relay(upstream, client);
  });
  await new Promise((listening) => server.unref().listen(0, '127.0.0.1', listening));
  return server.address().port;
}

export function withSite({ notebooks, roundTripMs = 0 }, work) {
  return withCluster(async (cluster, settled) => {
    const { client } = cluster;
    const namespace = await cluster.namespace();
    const add = (name) => client.create(NOTEBOOKS, notebook(name, namespace));
    await settled;
    const stored = [];
    await inParallel(16, notebooks, async (index) => stored.push(await add(`nb-${index}`)));

    const { port } = new URL(cluster.server);
    const distantPort = roundTripMs ? await delayed(port, roundTripMs) : port;
    const from = (kubeconfig) => {
      const file = `${kubeconfig}.distant`;
      writeFileSync(file, readFileSync(kubeconfig, 'utf8').replace(`:${port}`, `:${distantPort}`));
      return file;
    };

    // Every contender is timed by this watch: a notebook is done when its status names a Pod.
    const done = new Map();
    const waiters = new Set();
    const stopped = new AbortController();
    const update = (_type, { metadata, status }) => {
      if (status?.podName) done.set(metadata.name, status.observedGeneration);
      for (const waiter of waiters) waiter();
    };
    const replace = async (pages) => {
      let version;
      for await (const { items, metadata } of pages) {
        for (const item of items) update('ADDED', item);
        version = metadata.resourceVersion;
      }
      return version;
    };
    await new Promise(
      (report) => void watch(client, NOTEBOOKS, { replace, update, report }, { signal: stopped.signal }),
    );
    const until = (condition) =>
      new Promise((resolve, reject) => {
        const waiter = () => condition(done) && waiters.delete(waiter) && resolve(performance.now());
        waiters.add(waiter);
        waiter();
        setTimeout(() => reject(new Error('the operator did not finish')), GIVE_UP_MS).unref();
      });

    /** By the API server's own count, so that it holds for any operator. */
    const writes = async () => {
      const metrics = await text(await client.transport.open({ method: 'GET', path: '/metrics' }));
      const ofOurs =
        /^apiserver_request_total.*dry_run="".*resource="(marimos|pods|services|configmaps|persistentvolumeclaims|events)".*verb="(POST|PUT|PATCH|APPLY|DELETE)".* (\d+)$/gm;
      return [...metrics.matchAll(ofOurs)].reduce((sum, match) => sum + Number(match[3]), 0);
    };

    try {
      return await work({ cluster, namespace, stored, add, from, until, writes });
    } finally {
      stopped.abort();
    }
  });
}
