"""Install real engines with small models under .rigs/engines, and run them on free loopback ports.

`python -m tests.real.engines.rig` keeps two of them up for trials by hand.
"""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx

from tests.real.engines.asking import CALL, MISSPELT_CALL, drill

HERE = Path(__file__).resolve().parent
RIG = HERE.parents[2] / ".rigs" / "engines"
TEMPLATES = HERE / "templates"
THREADS = os.environ.get("ENGINE_THREADS", "1")
THREAD_LIMITS = {"OMP_NUM_THREADS": THREADS, "MKL_NUM_THREADS": THREADS}
START_SECONDS = 600
END_OF_RAMBLE = "\n\n"  # the tiny model would go on for hundreds of slow tokens

# A prefix each: in a shared one, Ollama loads llama.cpp's libggml and crashes.
CONDA = {
    "ollama": ["ollama=0.24.0=cpu*"],
    "llama-server": ["llama.cpp=9222=cpu*"],
    "llama-cpp-python": ["llama-cpp-python=0.3.16", "llama.cpp=*=cpu*", "jinja2"],
}
PYPI = {
    "tools": ["huggingface_hub", "gguf", "safetensors", "ml_dtypes"],
    "transformers": ["transformers[serving]==5.27.1", "torch==2.13.0"],
    "mlx-lm": ["mlx-lm==0.32.2", "mlx[cpu]"],
    "vllm": ["--requirement", HERE / "vllm-server.txt", "--editable", HERE.parents[2]],
}
# Installed without their dependencies, which would bring several gigabytes for a GPU.
PYPI_ALONE = {"vllm": ["vllm==0.36.0", "xgrammar==0.2.9", "compressed-tensors==0.20.1"]}


class RigError(Exception):
    """The engines could not be set up. The message says why."""


def run(*command, env=None):
    done = subprocess.run(command, env=env, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise RigError(f"`{' '.join(map(str, command))}` failed:\n{(done.stdout + done.stderr)[-2000:]}")
    return done.stdout


def built(name, build):
    """The path of one part of the rig, built unless an earlier run finished it."""
    path, finished = RIG / name, RIG / f"{name}.done"
    if not (path.exists() and finished.exists()):
        RIG.mkdir(parents=True, exist_ok=True)
        build(path)
        finished.touch()
    return path


def program(part, name=None):
    """A program in one part of the rig, which is installed on first use."""

    def from_conda(prefix):
        if not shutil.which("micromamba"):
            raise RigError(f"micromamba is not on PATH, and {part} is installed with it. Install micromamba first.")
        run("micromamba", "create", "--quiet", "--yes", "--prefix", prefix, "-c", "conda-forge", *CONDA[part])

    def from_pypi(prefix):
        run(sys.executable, "-m", "venv", prefix)
        run(prefix / "bin/pip", "install", "--quiet", *PYPI[part])
        if part in PYPI_ALONE:
            run(prefix / "bin/pip", "install", "--quiet", "--no-deps", *PYPI_ALONE[part])

    return built(part, from_conda if part in CONDA else from_pypi) / "bin" / (name or part)


def checkpoint(repository, *extra_files):
    files = ["config.json", "model.safetensors", "tokenizer.json", *extra_files]

    def download(folder):
        run(program("tools", "hf"), "download", repository, *files, "--local-dir", folder)

    return built(Path(repository).name, download)


def granite_folder():
    extra_files = ["chat_template.jinja", "generation_config.json", "tokenizer_config.json"]
    return checkpoint("ibm-granite/granite-4.0-350m", *extra_files)


def granite_file():
    def convert(target):
        run(program("tools", "python"), HERE / "convert_granite.py", granite_folder(), target)

    return built("granite.gguf", convert)


def tiny_folder():
    extra_files = ["generation_config.json", "special_tokens_map.json", "tokenizer_config.json"]
    return checkpoint("HuggingFaceTB/SmolLM2-135M-Instruct", *extra_files)


def tiny_file():
    """SmolLM2 as GGUF. Ollama converts it, and both engines read the result."""

    def convert(target):
        with ollama() as server:
            server.create("converted", f"FROM {tiny_folder()}", "--quantize", "q8_0")
            lines = server.command("show", "--modelfile", "converted").splitlines()
            shutil.copyfile(next(line.removeprefix("FROM ") for line in lines if line.startswith("FROM ")), target)

    return built("tiny.gguf", convert)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def started(command, env, health_url):
    """Run a server until the block ends. It has a process group of its own, so its runners end with it."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # by default, SIGTERM would skip the clean-up
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(command, env=env, stdout=log, stderr=log, start_new_session=True)
        try:
            deadline = time.monotonic() + START_SECONDS
            while not answers(health_url):
                if process.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    raise RigError(f"{command[0]} did not start:\n{log.read()[-2000:].decode(errors='replace')}")
                time.sleep(0.2)
            yield
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def answers(url):
    try:
        return httpx.get(url, trust_env=False).is_success
    except httpx.TransportError:
        return False


class Ollama:
    def __init__(self, home):
        self.home = home
        self.url = f"http://127.0.0.1:{free_port()}"
        # The user's own OLLAMA_ settings and models stay out of it.
        self.env = {"PATH": os.environ["PATH"], "HOME": str(home), "OLLAMA_HOST": self.url, "OLLAMA_NO_CLOUD": "1"}

    def command(self, *arguments):
        return run(program("ollama"), *arguments, env=self.env)

    def create(self, name, modelfile, *flags):
        path = self.home / "Modelfile"
        path.write_text(modelfile, encoding="utf-8")
        self.command("create", name, "--file", path, *flags)


@contextmanager
def ollama():
    """An Ollama with no models, and a store that is deleted afterwards."""
    executable = program("ollama")
    with tempfile.TemporaryDirectory(prefix="home-", dir=RIG) as home:
        server = Ollama(Path(home))
        with started([executable, "serve"], server.env, server.url):
            yield server


@contextmanager
def served(command, health_path, **env):
    """Yield the URL of a server that takes --host and --port. It has an empty home, and downloads nothing."""
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    with tempfile.TemporaryDirectory(prefix="home-", dir=RIG) as home:
        Path(home, ".cache/huggingface/hub").mkdir(parents=True)  # mlx-lm cannot list its models without it
        env |= THREAD_LIMITS | {"HOME": home, "HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
        with started([*command, "--host", "127.0.0.1", "--port", str(port)], env, url + health_path):
            yield url


def llama_server(model_file, *flags):
    """It names the model after its file, and by default uses that file's template."""
    command = [program("llama-server"), "--model", model_file, "--alias", model_file.stem, "--threads", THREADS]
    return served([*command, "--ctx-size", "4096", "--parallel", "1", *flags], "/health")


def llama_cpp_python(model_file):
    command = [program("llama-cpp-python", "python"), "-m", "llama_cpp.server", "--model", model_file]
    command += ["--model_alias", model_file.stem, "--n_ctx", "4096"]
    return served([*command, "--n_threads", THREADS, "--n_threads_batch", THREADS], "/v1/models")


def transformers_serve(folder):
    """The model's name is its folder."""
    return served([program("transformers"), "serve", folder, "--device", "cpu", "--dtype", "float32"], "/health")


def mlx_lm(folder):
    """The model's name is its folder. On a CPU, MLX compiles its kernels with the g++ on PATH."""
    command = [program("mlx-lm", "python"), "-m", "mlx_lm", "server", "--model", folder]
    return served(command, "/health", PATH=os.environ["PATH"])


def scripted_vllm(folder, *flags):
    """The model is named "m", and has the folder's tokenizer and template."""
    command = [program("vllm", "python"), HERE / "scripted_vllm.py", "--model", folder, "--served-model-name", "m"]
    command += ["--max-model-len", "8192", "--enable-auto-tool-choice", "--tool-call-parser", "hermes", *flags]
    return served(command, "/script", VLLM_TARGET_DEVICE="cpu", VLLM_NO_USAGE_STATS="1")


def template(name):
    return f'TEMPLATE """{(TEMPLATES / name).read_text(encoding="utf-8")}"""\n'


def examples(answer):
    return "".join(f'MESSAGE {turn["role"]} """{turn["content"]}"""\n' for turn in drill(answer))


def create_models(server):
    # With Ollama's default penalty, a model this small cannot repeat an example.
    steady = f"PARAMETER temperature 0\nPARAMETER repeat_penalty 1\nPARAMETER num_thread {THREADS}\n"
    modelfiles = {
        "tiny": f'FROM {tiny_file()}\n{steady}PARAMETER stop """{END_OF_RAMBLE}"""',
        "tiny-blind": "FROM tiny\n" + template("blind.gotmpl"),
        "tiny-tags": "FROM tiny\n" + template("tags.gotmpl"),
        "tiny-leak": "FROM tiny-tags\n" + examples(CALL),
        "tiny-native": "FROM tiny-tags\n" + examples(f"<tool_call>{CALL}</tool_call>"),
        "tiny-swallow": "FROM tiny-tags\n" + examples(f"Sure. <tool_call>{MISSPELT_CALL}</tool_call>"),
        "tiny-notools-caller": "FROM tiny\n" + examples(CALL),
        "granite-notools": f"FROM {granite_file()}\n{steady}" + template("granite-notools.gotmpl"),
    }
    for name, modelfile in modelfiles.items():
        server.create(name, modelfile)


def main():
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        server = stack.enter_context(ollama())
        create_models(server)
        llama = stack.enter_context(llama_server(granite_file()))
        print(f"Ollama: {server.url}\nllama-server: {llama}\nCtrl-C stops both.", flush=True)
        signal.pause()


if __name__ == "__main__":
    try:
        main()
    except RigError as error:
        sys.exit(str(error))
