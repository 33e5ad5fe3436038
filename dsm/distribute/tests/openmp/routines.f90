! The Fortran forms of the routines, with integers of both sizes.
program routines
  use omp_lib
  implicit none
  interface
    integer function edsm_node() bind(c)
    end function
  end interface
  integer(omp_lock_kind) :: lock
  integer(omp_nest_lock_kind) :: nest
  integer(omp_sched_kind) :: kind
  integer(8) :: chunk
  integer :: locked, last_node, none, i
  integer, allocatable :: squares(:)

  call omp_set_num_threads(4_8)
  call omp_set_schedule(omp_sched_guided, 3)
  call omp_init_lock(lock)
  call omp_init_nest_lock(nest)
  allocate (squares(100))
  locked = 0
  none = command_argument_count()
  last_node = 0
  !$omp parallel private(kind, chunk) reduction(max:last_node)
  call omp_get_schedule(kind, chunk)
  if (kind /= omp_sched_guided .or. chunk /= 3 .or. .not. omp_in_parallel()) stop 1
  if (omp_get_ancestor_thread_num(1_8) /= omp_get_thread_num()) stop 2
  call omp_set_lock(lock)
  locked = locked + omp_get_team_size(1)
  call omp_unset_lock(lock)
  call omp_set_nest_lock(nest)
  if (omp_test_nest_lock(nest) /= 2) stop 3
  call omp_unset_nest_lock(nest)
  call omp_unset_nest_lock(nest)
  !$omp do schedule(runtime)
  do i = 1, 100
    squares(i) = i*i
  end do
  last_node = call_it(node_beyond_none)
  !$omp end parallel
  print '(3(i0,:,1x))', locked, sum(squares), last_node
contains
  ! It uses its host's variable, so a pointer to it is code on the host's stack.
  integer function node_beyond_none()
    node_beyond_none = edsm_node() + none
  end function

  integer function call_it(given)
    procedure(node_beyond_none) :: given
    call_it = given()
  end function
end program
