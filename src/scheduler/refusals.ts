/** A remote's refusal to create a pod's copy, or one of its claims. */
export interface CreationRefusal {
  remote: string;
  uid: string;
  message: string;
}

export const refusalKeyOf = (remote: string, uid: string): string => `${remote}/${uid}`;
