! What ALLOCATE and libgfortran's intrinsics allocate is shared: a prefetch refuses anything else.
program results
  use iso_c_binding
  implicit none
  interface
    subroutine edsm_prefetch(address, bytes) bind(c)
      import
      type(c_ptr), value :: address
      integer(c_size_t), value :: bytes
    end subroutine
  end interface
  integer, allocatable, target :: numbers(:), odd(:)
  integer :: at

  allocate(numbers(5000))
  numbers = [(at, at = 1, 5000)]
  odd = pack(numbers, mod(numbers, 2) == 1)
  call edsm_prefetch(c_loc(numbers), 1_c_size_t)
  call edsm_prefetch(c_loc(odd), 1_c_size_t)
  if (sum(odd) == 2500**2) print '(a)', 'done'
end program
