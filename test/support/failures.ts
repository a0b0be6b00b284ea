import { expect } from 'chai';

/** Resolves with the error that the promise is rejected with. */
export const failureOf = (promise) =>
  promise.then(
    () => expect.fail('it succeeded'),
    (error) => error,
  );
