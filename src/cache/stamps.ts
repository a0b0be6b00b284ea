import { SOURCE_ANNOTATION } from '../api/names.ts';
import { uidOf, type KubeObject } from '../api/objects.ts';
import { creatorOf, ownerOf } from '../translation/remote-namespace.ts';

// Nothing more of a Secret is ever kept: even its metadata can hold its content, in the last-applied annotation.

/** What is kept of a Secret or ConfigMap at home. */
export interface HomeStamp {
  version: string;
  isAccountToken: boolean;
}

export function homeStamp({ metadata }: KubeObject): HomeStamp {
  return {
    version: metadata.resourceVersion ?? '',
    isAccountToken: metadata.annotations?.['kubernetes.io/service-account.name'] !== undefined,
  };
}

/** What is kept of a Secret or ConfigMap on a remote. It is empty unless the object belongs to this home. */
export interface RemoteStamp {
  homeNamespace?: string;
  /** The RemoteCluster through which it was written. */
  creator?: string;
  uid?: string;
  version?: string;
  /** What it was made from: the home object's version, or when its tokens are due for renewal. */
  source?: string;
}

const FOREIGN: RemoteStamp = {};

export function remoteStamp(object: KubeObject, homeId: string): RemoteStamp {
  const homeNamespace = ownerOf(object, homeId);
  if (!homeNamespace) return FOREIGN;
  const { resourceVersion: version, annotations } = object.metadata;
  return {
    homeNamespace,
    creator: creatorOf(object),
    uid: uidOf(object),
    version,
    source: annotations?.[SOURCE_ANNOTATION],
  };
}
