import { generateKeyPairSync } from 'node:crypto';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { kubeconfigOf, type Access } from '../kube/kubeconfig.ts';
import { createAuthority, issueCertificate, type Subject } from '../serving/certificates.ts';
import { LOOPBACK } from './ports.ts';
import type { Site } from './site.ts';

/** Pods reach their API server at the first address of the Service range, or by this name. */
const API_SERVICE_HOSTS = ['10.96.0.1', 'kubernetes.default.svc'];
export const KUBELET_CLIENT = 'kube-apiserver-kubelet-client';

/** Writes one cluster's certificates, keys and kubeconfigs, and returns their paths. */
export async function writeCredentials({ folder, networks }: Site, name: string, server: string) {
  const hosts = [
    LOOPBACK,
    'localhost',
    ...API_SERVICE_HOSTS,
    ...[...networks.values()].map((link) => link.hostAddress),
  ];
  const write = (file: string, content: string) => folder.writeState(join('clusters', name, file), content);
  const authority = await createAuthority(`spillway-lab-${name}`);
  const issue = async (file: string, subject: Subject) => {
    const { cert, key } = await issueCertificate(authority, subject);
    return { cert: write(`${file}.crt`, cert), key: write(`${file}.key`, key) };
  };
  const adminNamed = async (commonName: string): Promise<Access> => {
    const { cert, key } = await issueCertificate(authority, { commonName, organization: 'system:masters' });
    return {
      cluster: { server, 'certificate-authority-data': btoa(authority.cert) },
      user: { 'client-certificate-data': btoa(cert), 'client-key-data': btoa(key) },
    };
  };
  const access = await adminNamed('lab-admin');
  // The webhook knows a real DaemonSet's pods by the name of the user who creates them.
  const controllers = await adminNamed('system:kube-controller-manager');
  const tokenKey = generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey;
  return {
    access,
    kubeconfig: folder.writeState(`${name}.kubeconfig`, stringify(kubeconfigOf(access, name))),
    controllerKubeconfig: write('controllers.kubeconfig', stringify(kubeconfigOf(controllers, name))),
    ca: { cert: write('ca.crt', authority.cert), key: write('ca.key', authority.key) },
    serving: await issue('apiserver', { commonName: 'kube-apiserver', hosts }),
    kubeletClient: await issue('kubelet-client', { commonName: KUBELET_CLIENT }),
    tokenKey: write('tokens.key', tokenKey.export({ type: 'sec1', format: 'pem' }).toString()),
  };
}
