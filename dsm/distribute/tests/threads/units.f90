! Fortran's input, output and random numbers, from a thread on another node.
module work
  use iso_c_binding
  implicit none
  integer :: unit, node
  real(8) :: drawn(3)
  interface
    integer(c_int) function edsm_node() bind(c)
      import
    end function
    integer(c_int) function pthread_create(thread, attributes, body, argument) bind(c)
      import
      integer(c_long) :: thread
      type(c_ptr), value :: attributes, argument
      type(c_funptr), value :: body
    end function
    integer(c_int) function pthread_join(thread, result) bind(c)
      import
      integer(c_long), value :: thread
      type(c_ptr), value :: result
    end function
  end interface
contains
  subroutine helper() bind(c)
    character(len=20) :: text, argument
    integer :: typed, values(4), status
    namelist /group/ typed
    node = edsm_node()
    read (*, *) typed
    call get_command_argument(1, argument)
    write (text, '(i0)') typed + 1
    values = [1, 2, 3, 4]
    write (*, '(a,1x,a,2i2)') trim(text), trim(argument), pack(values, values > 2)
    write (unit, nml=group)
    write (unit, *) values(4:1:-2), (1.5, 2.5)
    open (20, file='missing/'//trim(argument), status='old', iostat=status)
    if (status == 0) error stop 'a missing file was opened'
    call random_number(drawn)
  end subroutine
end module

program units
  use work
  implicit none
  integer(c_long) :: thread
  integer :: typed, pair(2), words
  integer, allocatable :: seed(:)
  real(8) :: own(3)
  complex :: number
  namelist /group/ typed
  call random_seed(size=words)
  allocate (seed(words), source=7)
  call random_seed(put=seed)
  open (newunit=unit, status='scratch')
  write (*, '(a)', advance='no') 'begun: '
  if (pthread_create(thread, c_null_ptr, c_funloc(helper), c_null_ptr) /= 0) error stop
  if (pthread_join(thread, c_null_ptr) /= 0) error stop
  rewind (unit)
  read (unit, nml=group)
  read (unit, *) pair, number
  call random_number(own)
  print '(i0,2i2,2f4.1)', typed, pair, number
  print '(a,i0)', 'node ', node
  print '(6f9.6)', own, drawn
end program
