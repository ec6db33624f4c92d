# Stands in for the upstream llama-server image, which a test cluster cannot pull. It holds
# Intel's MKL, whose licence is not aedile's: do not publish it.
FROM scratch
COPY . /
ARG THREADS
ENV LD_LIBRARY_PATH=/lib LLAMA_ARG_THREADS=$THREADS
ENTRYPOINT ["/app/llama-server"]
