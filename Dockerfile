# Any image with glibc, sh and Python 3.11 or later, with its venv module.
ARG BASE=python:3.12-slim

# Empty, unless `--build-context wheels=DIR` replaces it for a build with no network.
FROM scratch AS wheels
COPY deploy/image/requirements.txt /

FROM ${BASE} AS build
ARG PIP_INDEX_URL
ARG PIP_NO_INDEX
ENV PIP_FIND_LINKS=/wheels PIP_ONLY_BINARY=:all: PIP_NO_CACHE_DIR=1 PIP_QUIET=1 PIP_DISABLE_PIP_VERSION_CHECK=1
COPY deploy/image/*.txt /pins/
# pip gets an environment of its own, which is left behind.
RUN --mount=type=bind,from=wheels,target=/wheels \
    python3 -m venv /tools && python3 -m venv --without-pip /opt/npukube \
 && /tools/bin/pip install --no-compile --upgrade -r /pins/build-requirements.txt \
 && /tools/bin/pip --python /opt/npukube/bin/python install --no-compile --no-deps -r /pins/requirements.txt \
 && python3 -m compileall -q --invalidation-mode unchecked-hash /opt/npukube/lib
COPY . /source
RUN /tools/bin/pip wheel --no-index --no-deps --no-build-isolation --wheel-dir /dist /source \
 && /tools/bin/pip --python /opt/npukube/bin/python install --no-index --no-compile /dist/*.whl \
 && python3 -m compileall -q --invalidation-mode unchecked-hash /opt/npukube/lib/*/site-packages/npukube \
      /opt/npukube/lib/*/site-packages/fakedev \
 && /opt/npukube/bin/npukube-smi link /opt/npukube/bin

FROM ${BASE}
# The root file system is read-only at run time, and slim images come without the standard library's bytecode.
RUN python3 -c 'import compileall, sysconfig; compileall.compile_dir(sysconfig.get_path("stdlib"), quiet=2)'
COPY deploy/image/daemon /usr/local/libexec/npukube-daemon
# The driver's libraries open these by absolute path. Links follow the host's, even if the driver comes later.
RUN mkdir -p /usr/local/Ascend /usr/local/bin \
 && for path in /usr/local/Ascend/driver /etc/ascend_install.info /etc/vnpu.cfg; do ln -s "/host$path" "$path"; done \
 && for name in device-plugin noded clusterd; do ln -s ../libexec/npukube-daemon "/usr/local/bin/$name"; done
COPY --from=build /opt/npukube /opt/npukube
# npu-smi stays out of /usr/local/bin, where a plugin without --host-root would take it for the host's.
ENV PATH=/opt/npukube/bin:$PATH \
    LD_LIBRARY_PATH=/usr/local/Ascend/driver/lib64/driver:/usr/local/Ascend/driver/lib64/common
ENTRYPOINT ["npukube"]
CMD ["--help"]
