from restride.host.schedule cimport Schedule


cdef double cost_of(const Schedule* schedule) noexcept nogil


cdef inline double cost_of_picks(double windows) noexcept nogil:
    """For one piece."""
    return 3.5 + 2 * windows
