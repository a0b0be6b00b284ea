import type { IncomingMessage } from 'node:http';
import type { TLSSocket } from 'node:tls';
import type { KubeClient } from '../kube/client.ts';
import { BadRequest } from '../serving/requests.ts';

export interface User {
  username: string;
  uid?: string;
  groups?: string[];
  extra?: Record<string, string[]>;
}

export interface Permission {
  verb: 'get' | 'create';
  /** Of `nodes`. Any one of them will do. */
  subresources: string[];
}

function userOfCertificate(socket: TLSSocket): User | undefined {
  // A resumed session reads as authorized even if it showed no certificate, so the subject must be there too.
  const subject = socket.authorized ? socket.getPeerCertificate().subject : undefined;
  const [username] = [subject?.CN ?? []].flat();
  return username ? { username, groups: [subject?.O ?? [], 'system:authenticated'].flat() } : undefined;
}

async function userOfToken(home: KubeClient, header: string | undefined): Promise<User | undefined> {
  const [, token] = /^bearer +(\S+)$/i.exec(header ?? '') ?? [];
  if (!token) return undefined;
  const { status } = await home.call<{ status?: { authenticated?: boolean; user?: User } }>({
    method: 'POST',
    path: '/apis/authentication.k8s.io/v1/tokenreviews',
    body: { spec: { token } },
  });
  return status?.authenticated ? status.user : undefined;
}

export async function authenticate(home: KubeClient, request: IncomingMessage): Promise<User> {
  const user =
    userOfCertificate(request.socket as TLSSocket) ?? (await userOfToken(home, request.headers.authorization));
  if (!user)
    throw new BadRequest('Unauthorized: give a client certificate or bearer token that the home cluster accepts', 401);
  return user;
}

/** Asks home the question that a real kubelet would. */
export async function isAllowed(
  home: KubeClient,
  { username, ...rest }: User,
  node: string,
  { verb, subresources }: Permission,
): Promise<boolean> {
  for (const subresource of subresources) {
    const { status } = await home.call<{ status?: { allowed?: boolean } }>({
      method: 'POST',
      path: '/apis/authorization.k8s.io/v1/subjectaccessreviews',
      body: {
        spec: {
          user: username,
          ...rest,
          resourceAttributes: { verb, version: 'v1', resource: 'nodes', subresource, name: node },
        },
      },
    });
    if (status?.allowed) return true;
  }
  return false;
}

export async function authorize(home: KubeClient, user: User, node: string, permission: Permission): Promise<void> {
  if (await isAllowed(home, user, node, permission)) return;
  const { verb, subresources } = permission;
  throw new BadRequest(`Forbidden: ${user.username} may not ${verb} nodes/${subresources[0]} on ${node}`, 403);
}
