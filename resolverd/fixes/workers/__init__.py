"""Has fixes made on a team's workers, through Temporal. Its SDK is imported only once there is a job."""
