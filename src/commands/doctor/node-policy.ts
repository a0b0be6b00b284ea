import { NODE_ADMISSION_POLICY } from '../../api/names.ts';
import { kindOf } from '../../kube/kinds.ts';
import { ok, problem, REINSTALL, type Patient, type Result } from './findings.ts';

export async function checkNodePolicy({ home }: Patient): Promise<Result> {
  for (const kind of ['ValidatingAdmissionPolicy', 'ValidatingAdmissionPolicyBinding']) {
    if (await home.get(kindOf('admissionregistration.k8s.io/v1', kind), { name: NODE_ADMISSION_POLICY })) continue;
    return problem(
      `there is no ${kind} ${NODE_ADMISSION_POLICY}, so a virtual node can be deleted, and its pods with it`,
      REINSTALL,
    );
  }
  return ok(`the ValidatingAdmissionPolicy ${NODE_ADMISSION_POLICY} and its binding exist`);
}
