# Stands in for the vLLM image, which needs a GPU. A test's scripted server does the answering.
FROM scratch
COPY . /
ENV LD_LIBRARY_PATH=/lib PATH=/bin
