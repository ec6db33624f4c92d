# What holds a pod's namespaces open.
FROM scratch
COPY catatonit /catatonit
CMD ["/catatonit", "-P"]
