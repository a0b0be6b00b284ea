// The confined account that `spillway remote add` makes on a remote: its expiring tokens, and its RBAC in outline.
import { ACCOUNT_NAMESPACE, accountNameOf, CLUSTER_LABEL, GRANTED_LEVEL_ANNOTATION } from '../../../src/api/names.ts';
import { ClusterRoles, Leases, Namespaces, RoleBindings } from '../../../src/kube/kinds.ts';
import { forbidden, Refusal } from '../api-server/refusal.ts';
import { refusing } from '../api-server/rest.ts';
import { toMs } from '../builders.ts';

const ANYWHERE = ['namespaces', 'rolebindings'];

export class Account {
  /** How many tokens have been issued, the first included. */
  issued = 0;
  /** While this is set, the remote refuses to issue any. */
  isFrozen = false;
  #expiries = new Map();

  constructor(home, remote, lifetime) {
    const homeId = home.server.get(Namespaces, { name: 'kube-system' }).metadata.uid;
    Object.assign(this, { remote, name: accountNameOf(homeId, remote.name) });
    remote.server.create(ClusterRoles, {
      metadata: { name: this.name, annotations: { [GRANTED_LEVEL_ANNOTATION]: 'baseline' } },
    });
    remote.server.create(Namespaces, { metadata: { name: ACCOUNT_NAMESPACE } });
    const labels = { [CLUSTER_LABEL]: remote.name };
    remote.server.create(Leases, { metadata: { namespace: ACCOUNT_NAMESPACE, name: this.name, labels } });
    this.firstToken = this.#issue(toMs(lifetime) / 1000);
  }

  /** The answer to a request that the API server proper never sees. */
  intercept({ method, token, body }, { plural, namespace, name, subresource }) {
    const { server, clock } = this.remote;
    if (!(this.#expiries.get(token) > clock.nowMs)) return refusing(new Refusal(401, 'Unauthorized', 'Unauthorized'));
    if (subresource === 'token') {
      if (this.isFrozen) return refusing(forbidden(plural, this.name, 'the account may have no token'));
      return {
        code: 201,
        text: JSON.stringify({ status: { token: this.#issue(JSON.parse(body).spec.expirationSeconds) } }),
      };
    }
    if (plural === 'leases' && method !== 'GET')
      return method === 'PATCH' && name === this.name
        ? undefined
        : refusing(forbidden(plural, name, 'the account may only renew its own'));
    if (plural === 'resourceclaims' && ['PUT', 'PATCH'].includes(method))
      return refusing(forbidden(plural, '', 'the account may only create and delete these'));
    const needsBinding = method === 'GET' ? ['secrets', 'configmaps'].includes(plural) : !ANYWHERE.includes(plural);
    const isBound = namespace && server.get(RoleBindings, { namespace, name: this.name });
    return needsBinding && !isBound ? refusing(forbidden(plural, '', 'the account is not bound there')) : undefined;
  }

  #issue(seconds) {
    const iat = Math.floor(this.remote.clock.nowMs / 1000);
    const [serviceaccount, secret] = [this.name, 'anchor'].map((name) => ({ name, uid: name }));
    const claims = {
      iat,
      exp: iat + seconds,
      jti: ++this.issued,
      'kubernetes.io': { namespace: ACCOUNT_NAMESPACE, serviceaccount, secret },
    };
    const token = `header.${Buffer.from(JSON.stringify(claims)).toString('base64url')}.signature`;
    this.#expiries.set(token, claims.exp * 1000);
    return token;
  }
}
