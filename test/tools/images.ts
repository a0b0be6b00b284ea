// The images that the task pages name, made from PyPI's packages and from Debian's Python and Java.
import { execFileSync } from 'node:child_process';
import { existsSync, realpathSync, renameSync } from 'node:fs';
import { basename, join } from 'node:path';
import { cacheDir } from '../../src/cli/lab.ts';
import { packFromHost } from '../tunnel/images.ts';

const PYTHON = '/usr/bin/python3';
const JAVA_HOME = '/usr/lib/jvm/java-17-openjdk-amd64';
const PACKAGES = {
  jupyterhub: [
    'jupyterhub==6.1.1',
    'jupyterhub-kubespawner==7.1.0',
    'configurable-http-proxy==0.4.0',
    'jupyter-server',
    'ipykernel',
  ],
  dask: ['dask==2026.11.0', 'distributed', 'dask-kubernetes==2026.3.0'],
  spark: ['pyspark==4.3.0'],
};

/** The folder that holds the tool's packages, which are installed once. */
export function packagesOf(tool) {
  const dir = join(cacheDir(), `pypi-${PACKAGES[tool][0]}`);
  if (existsSync(dir)) return dir;
  const pip = ['-m', 'pip', '--python', PYTHON, 'install', '--quiet', '--disable-pip-version-check', '--upgrade'];
  execFileSync('python3', [...pip, '--target', `${dir}.partial`, ...PACKAGES[tool]], { stdio: 'inherit' });
  renameSync(`${dir}.partial`, dir);
  return dir;
}

/** It does what the entry point of Spark's own image does, for the two commands that Spark gives it. */
const SPARK_ENTRY = `role=$1; shift
if [ "$role" = driver ]; then
  exec /opt/spark/bin/spark-submit --conf "spark.driver.bindAddress=$SPARK_DRIVER_BIND_ADDRESS" --deploy-mode client "$@"
fi
exec java $(env | sed -n 's/^SPARK_JAVA_OPT_[0-9]*=//p') "-Xmx$SPARK_EXECUTOR_MEMORY" -cp '/opt/spark/jars/*' \\
  org.apache.spark.scheduler.cluster.k8s.KubernetesExecutorBackend --driver-url "$SPARK_DRIVER_URL" \\
  --executor-id "$SPARK_EXECUTOR_ID" --cores "$SPARK_EXECUTOR_CORES" --app-id "$SPARK_APPLICATION_ID" \\
  --hostname "$SPARK_EXECUTOR_POD_IP" --resourceProfileId "$SPARK_RESOURCE_PROFILE_ID" --podName "$SPARK_EXECUTOR_POD_NAME"`;

export function packTool(tool, dir) {
  const packages = packagesOf(tool);
  const python = {
    tags: [`example.com/${tool}:1`],
    paths: [PYTHON, `/usr/lib/${basename(realpathSync(PYTHON))}`],
    without: /\/(jmods|src\.zip|config-3[^/]*|man|docs)$/,
  };
  const env = [`PATH=/opt/packages/bin:${JAVA_HOME}/bin:/usr/bin:/bin`, 'HOME=/tmp'];
  if (tool !== 'spark') {
    const Env = [...env, 'PYTHONPATH=/opt/packages', 'JUPYTER_PATH=/opt/packages/share/jupyter'];
    return packFromHost(dir, { ...python, from: { '/opt/packages': packages }, config: { Env } });
  }
  return packFromHost(dir, {
    ...python,
    paths: [...python.paths, JAVA_HOME, '/usr/bin/bash', '/usr/bin/env'],
    from: { '/opt/spark': join(packages, 'pyspark') },
    scripts: { '/opt/entry': SPARK_ENTRY },
    config: { Entrypoint: ['/opt/entry'], Env: [...env, `JAVA_HOME=${JAVA_HOME}`, 'SPARK_HOME=/opt/spark'] },
  });
}
