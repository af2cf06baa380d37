"""Fields as a layer over the scalar model, which alone knows how anything depends on the inputs."""
