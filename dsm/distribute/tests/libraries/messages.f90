! The last thread makes libgfortran speak, in the way that the first argument names.
program messages
  use omp_lib
  implicit none
  character(16) :: way
  character(256) :: path
  integer :: numbers(3), beyond
  call get_command_argument(1, way)
  call get_command_argument(2, path)
  open (10, file=path)
  write (10, '(a)') 'kept'
  beyond = 4
  numbers = 0
  !$omp parallel num_threads(4)
  if (omp_get_thread_num() == 3) then
    if (way == 'stop') stop 'converged'
    if (way == 'error-stop') error stop 'diverged'
    if (way == 'bounds') numbers(beyond) = 1
    if (way == 'read') read (way, *) beyond
    if (way == 'warning') call takes_two(numbers(1:3:2))
  end if
  !$omp end parallel
contains
  subroutine takes_two(pair)
    integer :: pair(2)
    pair = 1
  end subroutine
end program
